// Drives Fluxion's `resource-query`, which the variable FLUXION names, in its fastest set-up.
import { spawnSync } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { ReferenceCluster } from '../../test/support/reference-matcher.js';
import { median, scratchFolder } from '../measure.js';
import { checked } from './engines.js';

const SETUP = [
  '-f',
  'jgf',
  '-P',
  'first',
  '-p',
  'ALL:core,ALL:node,ALL:memory,ALL:gpu',
  '-F',
  'simple',
  '-e',
  '-d',
];

const folder = scratchFolder();
const files = new Map();

function fileOf(key, textOf) {
  if (!files.has(key)) {
    files.set(key, join(folder, `${files.size}`));
    writeFileSync(files.get(key), textOf());
  }
  return files.get(key);
}

export function jgfFile(description) {
  return fileOf(JSON.stringify(description), () => {
    const vertices = [...new ReferenceCluster(description).vertices.values()];
    const ids = new Map(vertices.map((vertex, id) => [vertex, `${id}`]));
    const nodes = vertices.map(({ type, path, sized, capacity, attributes }, id) => {
      const number = Number(/\d+$/.exec(path)[0]);
      const metadata = {
        type,
        id: number,
        rank: type === 'node' ? number : -1,
        paths: { containment: path },
        ...(sized && { size: capacity, unit: 'GB' }),
        ...(type === 'node' && { properties: attributes }),
      };
      return { id: `${id}`, metadata };
    });
    const edges = vertices
      .slice(1)
      .map((vertex) => ({ source: ids.get(vertex.parent), target: ids.get(vertex) }));
    return JSON.stringify({ graph: { nodes, edges } });
  });
}

function query(description, commands) {
  const argv = ['-f', 'peak %M', process.env.FLUXION, '-L', jgfFile(description), ...SETUP];
  const input = [...commands, 'quit\n'].join('\n');
  const { status, stdout, stderr, error } = spawnSync('/usr/bin/time', argv, {
    input,
    encoding: 'utf8',
    maxBuffer: 2 ** 30,
  });
  if (status !== 0) throw error ?? new Error(`resource-query failed: ${stderr}`);
  return { stdout, peak: Number(/peak (\d+)/.exec(stderr)[1]) * 1024 };
}

/** Milliseconds by its own timer, and its peak memory. */
export function load(description) {
  const { stdout, peak } = query(description, []);
  return { time: 1000 * Number(/Graph Load Time: (\S+)/.exec(stdout)[1]), peak };
}

/** The median of its own timer, which covers parsing the jobspec and writing the result, but no release. */
export function fluxion(scenario) {
  const moves = [...scenario.setup, ...scenario.moves];
  let jobs = 0;
  const jobIds = moves.map((move) => (typeof move === 'number' ? undefined : ++jobs));
  const commands = moves.map((move) =>
    typeof move === 'number'
      ? `cancel ${jobIds[move]}`
      : `match allocate ${fileOf(move, () => move)}`,
  );

  const { stdout } = query(scenario.cluster, commands);
  const answers = [
    ...stdout.matchAll(/(No matching resources found\n)?INFO: JOBID=.*?ELAPSE=(\S+)/gs),
  ];
  // A jobspec that it cannot handle looks like a refusal, but takes no time.
  if (answers.length !== jobs || answers.some((answer) => Number(answer[2]) === 0)) {
    throw new Error('Fluxion did not answer every request.');
  }
  const timed = answers.slice(scenario.setup.length);
  const refused = timed.filter((answer) => answer[1]).length / timed.length;
  return checked(scenario, {
    time: median(timed.map((answer) => Number(answer[2]) * 1e6)),
    refused,
  });
}
