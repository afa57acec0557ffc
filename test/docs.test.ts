// Follows the manual as its reader would, so that it cannot rot. CONTRIBUTING.md has the rules for blocks.
import { existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import Ajv from 'ajv';
import { createCluster, readJobspec } from 'allot';
import { loadConfig } from 'allot/node';
import { expect, test } from 'vitest';
import { parse } from 'yaml';
import { configSchema } from '../src/load/config.ts';
import { BUNDLED_PLUGINS } from '../src/load/bundled.ts';
import { ERROR_CODES } from '../src/model/errors.ts';
import { ROOT } from './support/cli.ts';
import { expectResult, installedIn, parseCommand } from './support/shell.ts';

const read = (path) => readFileSync(join(ROOT, path), 'utf8');
const filesIn = (folder, pattern) =>
  readdirSync(join(ROOT, folder), { recursive: true })
    .filter((name) => pattern.test(name))
    .map((name) => `${folder}/${name}`);
const pages = ['README.md', 'CONTRIBUTING.md', ...filesIn('docs', /\.md$/)];
const blocksOf = (text) =>
  [...text.matchAll(/^( *)```(\w*)\n(.*?)^\1```$/gms)].map(([, indent, language, code]) => ({
    language,
    code: code.replace(new RegExp(`^${indent}`, 'gm'), ''),
  }));
const linesOf = (code) => code.replaceAll('\\\n', '').match(/.+/g) ?? [];

const validators = Object.fromEntries(
  ['jobspec', 'cluster', 'config'].map((name) => [
    name,
    new Ajv({ strict: false }).compile(JSON.parse(read(`dist/schemas/${name}.json`))),
  ]),
);
const errorsOf = (kind, code) => (validators[kind](parse(code)) ? [] : validators[kind].errors);

function save({ dir }, name, code) {
  mkdirSync(dirname(join(dir, name)), { recursive: true });
  writeFileSync(join(dir, name), code);
  return join(dir, name);
}

/** `…` stands for any text within a line, and alone on a line for any lines. */
function expectShown(printed, shown, command) {
  const pattern = shown
    .replace(/[\\^$.*+?()[\]{}|]/g, '\\$&')
    .replace(/^ *…\n/gm, '(?:.*\n)*')
    .replaceAll('…', '.*');
  if (!new RegExp(`^${pattern}$`).test(printed)) expect(printed, command).toBe(shown);
}

function expectNames(line) {
  const command = /(?:^|\$\(|[|&=]\S* )(?:npx )?(allot [^)]*)/.exec(line)?.[1];
  if (command) parseCommand(command);
  for (const [, script] of line.matchAll(/npm run ([\w:]+)/g))
    expect(Object.keys(JSON.parse(read('package.json')).scripts)).toContain(script);
}

function expectExcerpt(code) {
  const flat = (text) => text.replace(/^ +/gm, '');
  const isIn = (file) => flat(read(file)).includes(flat(code));
  expect(filesIn('examples', /\.(m?js|ts|py)$/).some(isIn), `no example has:\n${code}`).toBe(true);
}

const CHECKS = {
  js(code, project, name) {
    if (name) return;
    save(project, 'block.js', code);
    if (code.includes('export default')) {
      const flag = code.includes('defineConfig') ? '--config' : '--plugin';
      return expectResult(project, `allot preview ${flag} ./block.js --memory 1GB`);
    }
    const said = [...code.matchAll(/console\.log\(.*\); \/\/ (.*\n)/g)].map(([, line]) => line);
    expect(said, `this does not say what it prints:\n${code}`).not.toEqual([]);
    const printed = { status: 0, stderr: '', stdout: said.join('') };
    expect(project.shell('node block.js')).toMatchObject(printed);
  },

  ts: (code, _, name) => name ?? expectExcerpt(code),
  javascript: expectExcerpt,
  python: expectExcerpt,

  async yaml(code, project) {
    const keys = Object.keys(parse(code));
    const isConfig = keys.every((key) => key in configSchema.shape);
    const isJobspec = keys.includes('tasks') || keys.includes('groups');
    if (isConfig) await loadConfig(save(project, 'block.yaml', code));
    else (isJobspec ? readJobspec : createCluster)(code);
    expect(errorsOf(isConfig ? 'config' : isJobspec ? 'jobspec' : 'cluster', code)).toEqual([]);
  },

  console(code, { shell }) {
    expect(code).toMatch(/^\$ /);
    const steps = code.matchAll(/^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)/gm);
    for (const [, command, shown] of steps) {
      const { status, stdout, stderr } = shell(command);
      expectShown(status === 0 || stdout ? stdout : stderr, shown, command);
    }
  },

  sh(code, project) {
    for (const line of linesOf(code)) {
      if (/^((npx )?allot (?!nextflow|snakemake)|node --test)/.test(line))
        expectResult(project, line);
      else expectNames(line);
    }
  },

  text: (code) => linesOf(code).forEach(expectNames),
};

async function follow(page) {
  const project = installedIn({ 'jobspec.yaml': 'tasks: [{ command: "true" }]' });
  for (const { language, code } of blocksOf(page)) {
    const name = /^(?:\/\/|#) ([\w./-]+\.\w+)\n/.exec(code)?.[1];
    if (name) save(project, name, code);
    expect(Object.keys(CHECKS), `no rule covers:\n${code}`).toContain(language);
    await CHECKS[language](code, project, name);
  }
}

const generated = ['docs/reference/api.md', 'docs/reference/flags.md'];
test.each(pages.filter((page) => !generated.includes(page) && read(page).includes('```')))(
  'the code of %s does what the page says',
  async (page) => {
    expect.hasAssertions();
    await follow(read(page));
  },
  180_000,
);

test.each([
  ['console', '$ echo one\ntwo', 'two'],
  ['console', '$ echo one; echo two\no…', 'echo one'],
  ['console', '$ allot status nowhere', 'allot status'],
  ['js', 'console.log(1);', 'does not say what it prints'],
  ['sh', 'allot report jobspec.yaml', 'allot report'],
  ['sh', 'allot nextflow --plugn learn -- run main.nf', '--plugn'],
  ['text', 'npm run nothing', 'nothing'],
  ['yaml', 'plugins: [rerty]', 'rerty'],
  ['python', 'print("in no example")', 'no example has'],
  ['ruby', 'puts 1', 'no rule covers'],
])('a page with the %s block %j is found wrong', async (language, code, why) => {
  await expect(follow(`\`\`\`${language}\n${code}\n\`\`\`\n`)).rejects.toThrow(why);
});

test.each(pages)('the links of %s lead somewhere', (page) => {
  const anchorsIn = (file) =>
    [...read(file).matchAll(/^#+ (.*)/gm)].map(([, title]) =>
      title
        .toLowerCase()
        .replace(/[^\w -]/g, '')
        .replaceAll(' ', '-'),
    );
  const broken = [
    ...read(page)
      .replace(/^```.*?^```$/gms, '')
      .matchAll(/\]\((?!https:)([^)#]*)#?([^)]*)\)/g),
  ].filter(([, path, anchor]) => {
    const file = path ? join(dirname(page), path) : page;
    return !existsSync(join(ROOT, file)) || (anchor && !anchorsIn(file).includes(anchor));
  });
  expect(broken.map(([link]) => link)).toEqual([]);
});

test.each([
  ['jobspec', 'tasks: { }', false],
  ['jobspec', 'tasks: [{ comand: x }]', false],
  [
    'jobspec',
    'tasks: [{ command: x, labels: a, resources: { type: node, with: { type: core, count: 2-4 }, accelerator: 1 } }]',
    true,
  ],
  [
    'cluster',
    'resources: { type: rack, with: { type: node, names: a, with: [{ type: core }] } }',
    true,
  ],
  ['cluster', 'resources: [{ type: rack, with: [{ type: node, cuont: 2 }] }]', false],
  ['config', 'plugins: [tower, ./mine.ts, { name: other, options: 1 }]', true],
  ['config', 'plugins: [{ name: limits, options: { memroy: 1 GB } }]', false],
])('the %s schema on %j: %s', (kind, code, valid) => {
  expect(errorsOf(kind, code).length === 0).toBe(valid);
});

test('the manual explains exactly the error codes that there are', () => {
  const tables = pages.flatMap((page) => read(page).match(/^\| Code .*\n(\|.*\n)+/gm) ?? []);
  const table = tables.find((one) => one.includes('`invalid-input`'));
  expect(table.match(/(?<=^\| `)[\w-]+/gm)).toEqual(ERROR_CODES);
});

test.each(BUNDLED_PLUGINS)('the page of %s names every option', async (name) => {
  expect(read('docs/plugins/README.md')).toContain(`(${name}.md)`);
  const { shape = {} } = (await import(`../plugins/${name}.ts`)).default.options;
  expect(
    Object.keys(shape).filter(
      (option) => !read(`docs/plugins/${name}.md`).includes(`\`${option}\``),
    ),
  ).toEqual([]);
});
