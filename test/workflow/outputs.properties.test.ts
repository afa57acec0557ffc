// Generated workflows go through failures, kills, edits, reruns, resumes and rival runs. Every file that
// existed, or that an attempt wrote, has a second link outside the project, which shows if it is lost.
import {
  cpSync,
  existsSync,
  linkSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  statSync,
  writeFileSync,
} from 'node:fs';
import { dirname, join } from 'node:path';
import { loadJobspec, runWorkflow } from 'allot/node';
import { expect, test } from 'vitest';
import { folderWith } from '../support/cli.ts';
import { nodes, plugin } from '../support/hosts.ts';
import { createRandom } from '../support/random.js';

const SEEDS = Array.from({ length: 8 * Number(process.env.PROPERTY_RUNS ?? 1) }, (_, seed) => seed);
const MOVES = 10;
const ROWS = ['x', 'y'];
const CLUSTER = nodes(1, 4, '4 GB');
const REFUSALS = /has changed, but its input .* has gone|is still writing/;

const onceMore = plugin('once-more', {
  onFailure: ({ attempt }) => ({ action: attempt.number < 2 ? 'retry' : 'finish' }),
});

function generateTasks({ between, chance, pick }) {
  return Array.from({ length: between(3, 4) }, (_, index) => {
    const needs = Array.from({ length: index }, (__, other) => `t${other}`).filter(() =>
      chance(0.6),
    );
    const outputs = pick(needs.length > 0 ? ['file', 'folder'] : ['file', 'folder', 'unlisted']);
    return { name: `t${index}`, needs, outputs, rows: pick([undefined, 'list', 'glob']) };
  });
}

/** A result is all that its task read. It is appended, so that anything left in its way would show. */
function entryOf({ name, needs, outputs, rows }, salt) {
  const [row, cell] = { list: ['$item', '{{item}}'], glob: ['$stem', '{{stem}}'] }[rows] ?? [
    'all',
    'all',
  ];
  const [folder, file] = [
    `out/${name}`,
    `out/${name}/${row}${outputs === 'folder' ? '/result' : '.in'}`,
  ];
  const read = [`src/${name}`, ...needs.map((other) => `out/${other}`)].join(' ');
  const result = `{ echo ${outputs === 'unlisted' ? '' : salt} ${row}; find ${read} -type f | sort | xargs cat; }`;
  const witness = `ln ${file} ../witness/$ALLOT_ATTEMPT_ID`;
  const script =
    outputs === 'unlisted'
      ? `${result} > ${file}`
      : `if mv ../faults/${name} ../faults/$ALLOT_ATTEMPT_ID; then echo half >> ${file}; ${witness}; . ../faults/$ALLOT_ATTEMPT_ID; fi
         ${result} >> ${file}; [ -e ../witness/$ALLOT_ATTEMPT_ID ] || ${witness}`;
  return {
    name,
    depends_on: needs.map((task) => (rows ? { task, by: [] } : task)),
    // This glob matches its own outputs too.
    each: { list: ROWS, glob: `{rows,${folder}}/*.in` }[rows],
    inputs: [`src/${name}/params`, `src/${name}/ref`, `src/${name}/runs/*`],
    outputs: { file: `${folder}/${cell}.in`, folder: `${folder}/${cell}` }[outputs],
    command: `mkdir -p $(dirname ${file}); ${script}`,
    ...(rows === 'glob' && outputs === 'unlisted' && { each: 'rows/*.in' }),
  };
}

function write(path, text) {
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, text);
}

function filesIn(dir) {
  const paths = readdirSync(dir, { recursive: true }).sort();
  const files = paths.filter((path) => statSync(join(dir, path)).isFile());
  return Object.fromEntries(files.map((path) => [path, readFileSync(join(dir, path), 'utf8')]));
}

function createWorld(seed) {
  const random = createRandom(seed);
  const { dir: root, start } = folderWith({ 'cluster.json': CLUSTER });
  const at = (...parts) => join(root, ...parts);
  const tasks = generateTasks(random);
  const salts = Object.fromEntries(tasks.map(({ name }) => [name, 0]));
  let serial = 0;

  const saveJobspec = (path, saltOf = (name) => salts[name]) =>
    write(
      at(path),
      JSON.stringify({ tasks: tasks.map((task) => entryOf(task, saltOf(task.name))) }),
    );
  const plant = (path) => {
    write(at('project', path), `${path} ${serial++}\n`);
    linkSync(at('project', path), at('witness', `${serial}`));
  };
  const run = (jobspec, dir, options) =>
    runWorkflow(loadJobspec(at(jobspec)), {
      dir: at(dir),
      resume: true,
      cluster: CLUSTER,
      warn() {},
      ...options,
    });

  for (const folder of ['witness', 'faults', 'away']) mkdirSync(at(folder));
  for (const row of ROWS) plant(`rows/${row}.in`);
  for (const { name, outputs, rows } of tasks) {
    for (const file of ['params', 'ref', 'runs/a/data']) plant(`src/${name}/${file}`);
    if (outputs !== 'unlisted' && random.chance(0.4))
      plant(`out/${name}/${rows ? 'x' : 'all'}${outputs === 'folder' ? '/mine' : '.in'}`);
  }
  saveJobspec('project/j.yaml');

  const cleanRuns = new Map();
  /** The outputs of a run in a new folder, which has the sources that were cleaned up too. */
  async function cleanOutputs(jobspec) {
    const key = JSON.stringify([
      readFileSync(at(jobspec), 'utf8'),
      filesIn(at('project/src')),
      filesIn(at('away')),
    ]);
    if (!cleanRuns.has(key)) {
      const clean = `clean-${serial++}`;
      mkdirSync(at(clean, 'witness'), { recursive: true });
      for (const [from, to] of [
        ['project/src', 'src'],
        ['away', 'src'],
        ['project/rows', 'rows'],
        [jobspec, 'j.yaml'],
      ])
        cpSync(at(from), at(clean, 'project', to), { recursive: true });
      expect((await run(`${clean}/project/j.yaml`, `${clean}/run`)).status).toBe('completed');
      cleanRuns.set(key, filesIn(at(clean, 'project/out')));
    }
    return cleanRuns.get(key);
  }

  return {
    random,
    at,
    start,
    tasks,
    salts,
    saveJobspec,
    plant,
    run,
    cleanOutputs,
    next: () => ++serial,
  };
}

test.each(SEEDS)(
  'nothing is lost, and a run that completes has the outputs of a clean one: seed %i',
  async (seed) => {
    const { random, at, start, tasks, salts, saveJobspec, plant, run, cleanOutputs, next } =
      createWorld(seed);
    const { pick, chance, between } = random;
    const story = [];
    const listed = tasks.filter(({ outputs }) => outputs !== 'unlisted');
    const anyName = () => pick(listed.length > 0 ? listed : tasks).name;

    async function drive(options = {}, jobspec = 'project/j.yaml', dir = 'project/run') {
      const policy = { plugins: chance(0.5) ? [onceMore] : [], keepGoing: chance(0.5) };
      const { status } = await run(jobspec, dir, { ...policy, ...options }).catch((error) => {
        expect(error.message).toMatch(REFUSALS);
        return { status: 'refused' };
      });
      story.push(status);
      if (status === 'completed')
        expect(filesIn(at('project/out')), story.join(', ')).toEqual(await cleanOutputs(jobspec));
      return status;
    }

    const edit = (name, file) => {
      const path = at('project/src', name, file);
      if (existsSync(path)) writeFileSync(path, `edit ${'+'.repeat(next())}\n`);
    };
    const rerunWith = (fault) => {
      const name = anyName();
      write(at('faults', name), fault);
      return { rerun: [name] };
    };
    const moves = {
      rerun: () => drive({ rerun: [anyName()] }),
      fail: () => drive(rerunWith('exit 1')),
      kill: () => drive(rerunWith('kill -9 $$')),
      editInput: () => drive(edit(pick(tasks).name, pick(['params', 'runs/a/data']))),
      addFolder: () => drive(plant(`src/${pick(tasks).name}/runs/${next()}/data`)),
      editCommand() {
        salts[anyName()]++;
        return drive(saveJobspec('project/j.yaml'));
      },
      cancel() {
        const stop = new AbortController();
        let left = between(1, 2);
        const onTaskEnd = ({ cached }) => !cached && --left === 0 && stop.abort();
        return drive({ rerun: ['*'], signal: stop.signal, onTaskEnd });
      },
      async cleanUpInput() {
        const name = anyName();
        if (!existsSync(at('project/src', name, 'ref'))) return;
        mkdirSync(at('away', name));
        renameSync(at('project/src', name, 'ref'), at('away', name, 'ref'));
        if (chance(0.5)) edit(name, 'params');
        await drive();
        if (chance(0.7)) putBack();
      },
      async rival() {
        saveJobspec('project/trial.yaml', () => 'trial');
        await drive({}, 'project/trial.yaml', `trial-${next()}`);
        await drive();
      },
      async killDriver() {
        const { rerun } = rerunWith('kill -9 $(cat ../driver) || true; sleep 0.3; exit 1');
        const args = [
          'run',
          'project/j.yaml',
          '--dir',
          'project/run',
          '--cluster',
          'cluster.json',
          '--resume',
          '--rerun',
          ...rerun,
        ];
        const { child, ended } = start(args);
        writeFileSync(at('driver'), `${child.pid}`);
        await ended;
        // Its id may soon be a stranger's.
        rmSync(at('driver'));
        await (chance(0.5) ? moves.rival() : drive());
      },
    };
    function putBack() {
      for (const name of readdirSync(at('away'))) {
        renameSync(at('away', name, 'ref'), at('project/src', name, 'ref'));
        rmSync(at('away', name), { recursive: true });
      }
    }
    function expectNothingLost() {
      const lost = readdirSync(at('witness')).filter(
        (name) => statSync(at('witness', name)).nlink < 2,
      );
      expect(lost, story.join(', ')).toEqual([]);
    }

    expect(await drive()).toBe('completed');
    for (let move = 0; move < MOVES; move++) {
      const name = pick(Object.keys(moves));
      story.push(name);
      await moves[name]();
      expectNothingLost();
    }
    putBack();
    for (const { name } of tasks) rmSync(at('faults', name), { force: true });
    // The first may only collect the failure of a task that outlived its driver.
    if ((await drive()) !== 'completed') expect(await drive(), story.join(', ')).toBe('completed');
    expectNothingLost();
  },
  180_000,
);
