import {
  cpSync,
  existsSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  rmSync,
  statSync,
  symlinkSync,
  utimesSync,
  writeFileSync,
} from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { crash, eventually, projectWith, until } from '../support/runs.ts';

const projectOf = (tasks, files = {}) => projectWith({ 'j.yaml': { tasks }, ...files });

/** The text of every file under a folder's `.allot-kept`. */
function keptIn(dir) {
  const kept = join(dir, '.allot-kept');
  return (existsSync(kept) ? readdirSync(kept, { recursive: true }) : [])
    .map((name) => join(kept, name))
    .filter((path) => statSync(path).isFile())
    .map((path) => readFileSync(path, 'utf8').trim())
    .sort();
}

const counting = (folder) => [
  {
    name: 'count',
    each: ['liver', 'lung'],
    outputs: `${folder}/{{item}}.txt`,
    command: `mkdir -p ${folder}/; echo 10 > ${folder}/$item.txt`,
  },
  {
    depends_on: 'count',
    inputs: folder,
    outputs: 'total',
    command: `find ${folder}/ -name '*.txt' | wc -l > total`,
  },
];

test('what is set aside leaves the results, and the summary says how much it is', async () => {
  const project = projectOf(counting('out'));
  expect((await project.resume()).setAside).toBeUndefined();
  const { stdout } = await project.run('--resume', '--rerun', 'liver');
  expect([project.read('total'), keptIn(project.dir)]).toEqual(['2\n', ['10', '2']]);
  expect(stdout).toContain(
    'Set aside in .allot-kept: 2 files (5 B). To make room: allot clean run\n',
  );
  expect((await project.resume()).setAside).toEqual({ files: 2, bytes: 5 });
});

test('on another file system it is kept there, above the results, and cleaned', async () => {
  const project = projectOf(counting('scratch/out'));
  const scratch = mkdtempSync('/dev/shm/allot-');
  onTestFinished(() => rmSync(scratch, { recursive: true }));
  expect(statSync(scratch).dev).not.toBe(statSync(project.dir).dev);
  symlinkSync(scratch, project.path('scratch'));
  await project.run();
  await project.run('--resume', '--rerun', 'liver');
  expect([project.read('total'), keptIn(scratch)]).toEqual(['2\n', ['10']]);
  await project.allot('clean', 'run');
  expect(readdirSync(scratch)).toEqual(['out']);
});

test('clean deletes what a completed attempt has replaced, and the rest only by force', async () => {
  const command = 'mkdir out; cp version out/result; [ ! -e broken ]';
  const project = projectOf([{ name: 'a', outputs: ['out', 'out/result'], command }], {
    version: 'v1',
    'out/result': 'v0',
    'out/raw': 'raw',
  });
  await project.resume();
  for (const version of ['v2', 'v3']) {
    for (const file of ['version', 'broken']) writeFileSync(project.path(file), version);
    await project.resume({ rerun: ['a'] });
  }
  await project.allot('clean', 'run', '--force', '--dry-run');
  expect(keptIn(project.dir)).toEqual(['raw', 'v0', 'v1', 'v2']);

  const { stdout, code } = await project.allot('clean', 'run');
  expect([code, keptIn(project.dir)]).toEqual([0, ['raw', 'v1', 'v2']]);
  expect(stdout).toMatch(/To delete:\n.*out\/result \(2 B\)\n\nTo keep.*\n(.*\n)*.*out\/raw/);
  await project.allot('clean', 'run', '--force');
  expect([existsSync(project.path('.allot-kept')), project.read('out/result')]).toEqual([
    false,
    'v3',
  ]);
});

test('clean follows no link, and leaves what another run, or a copy of the project, set aside', async () => {
  const task = { name: 'a', outputs: 'out', command: 'ln -s data out' };
  const project = projectOf([task], { out: 'mine', 'data/raw': 'raw' });
  await project.resume({ dir: project.path('other') });
  rmSync(project.path('out'));
  await project.resume();
  await project.resume({ rerun: ['a'] });
  const copy = projectWith({});
  cpSync(project.dir, copy.dir, { recursive: true, verbatimSymlinks: true });
  await copy.allot('clean', 'run', '--force');
  expect([keptIn(copy.dir), copy.read('data/raw')]).toEqual([['mine'], 'raw']);
  expect(readdirSync(project.path('.allot-kept'))).toHaveLength(2);
});

test('a task that goes on after a failure does not gather what that left', async () => {
  const command = 'echo $item > $item.txt; [ $item = good ] || [ -e mended ]';
  const project = projectOf([
    { name: 'a', each: ['good', 'half'], outputs: '{{item}}.txt', command },
    { depends_on: 'a', allow_failed: true, inputs: '*.txt', command: 'cat *.txt > all' },
  ]);
  const { setAside } = await project.resume({ keepGoing: true });
  await project.allot('clean', 'run');
  expect([project.read('all'), keptIn(project.dir), setAside.files]).toEqual([
    'good\n',
    ['half'],
    1,
  ]);
  writeFileSync(project.path('mended'), '');
  await project.resume();
  await project.allot('clean', 'run');
  expect([project.read('all'), keptIn(project.dir)]).toEqual(['good\nhalf\n', []]);
});

test('clean is refused while the run is driven', async () => {
  const project = projectOf([{ outputs: 'out', command: `touch out; ${until('go')}` }], {
    out: 'old',
  });
  const running = project.resume();
  await eventually(() => expect(project.read('out')).toBe(''));
  expect((await project.allot('clean', 'run', '--force')).stderr).toMatch(/is being driven by/);
  writeFileSync(project.path('go'), '');
  await running;
  expect(keptIn(project.dir)).toEqual(['old']);
});

/** Every row but `good` leaves half a file, and then does `ending`. */
const withBadRows = (ending) => [
  {
    name: 'call',
    each: 's.csv',
    outputs: '{{sample}}.vcf',
    command: `echo $sample > $sample.vcf; [ $sample = good ] || { ${ending}; }`,
  },
  { depends_on: 'call', command: 'cat *.vcf > all' },
];

test('what a failed row left is in no result once the row is removed, unless it was mended by hand', async () => {
  const project = projectOf(withBadRows('exit 1'), { 's.csv': 'sample\ngood\nbad\nmended\n' });
  await project.resume({ keepGoing: true });
  writeFileSync(project.path('s.csv'), 'sample\ngood\n');
  utimesSync(project.path('mended.vcf'), new Date(), new Date(Date.now() + 60_000));
  expect(await project.resume()).toMatchObject({ status: 'completed', setAside: { files: 1 } });
  expect([project.lines('all'), keptIn(project.dir)]).toEqual([['good', 'mended'], ['bad']]);
  expect((await project.allot('clean', 'run')).stdout).toMatch(/To keep.*\n.*bad\.vcf/);

  // It is moved only once, so the user can put it back.
  writeFileSync(project.path('bad.vcf'), 'bad\n');
  await project.resume();
  expect(existsSync(project.path('bad.vcf'))).toBe(true);
});

test('so is what a removed row was still writing', async () => {
  const project = projectOf(withBadRows(until('never')), { 's.csv': 'sample\ngood\nbad\n' });
  const driver = project.begin();
  await eventually(() => expect(project.lines('bad.vcf')).toEqual(['bad']));
  await crash(driver);
  writeFileSync(project.path('s.csv'), 'sample\ngood\n');
  expect((await project.resume()).status).toBe('completed');
  expect([project.lines('all'), keptIn(project.dir)]).toEqual([['good'], ['bad']]);
});

test('a resume stops if a task removed the file of its row and then failed', async () => {
  const command = 'mv $item $stem.bam; [ $stem != b ] || exit 1; [ $stem = a ] || touch $item';
  const project = projectOf(
    [{ name: 'convert', each: '*.sam', outputs: '{{stem}}.bam', command }],
    {
      'a.sam': 'a',
      'b.sam': 'b',
      'c.sam': 'c',
    },
  );
  await project.resume({ keepGoing: true });
  await expect(project.resume()).rejects.toThrow(
    /convert \(b.sam\) has not completed.*b.bam is whole/,
  );
  utimesSync(project.path('b.bam'), new Date(), new Date(Date.now() + 60_000));
  expect((await project.resume()).status).toBe('completed');
  expect([project.read('b.bam'), keptIn(project.dir)]).toEqual(['b', []]);
});
