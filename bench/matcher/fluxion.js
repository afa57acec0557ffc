// Drives Fluxion's `resource-query`, which the variable FLUXION names, in its fastest set-up.
import { spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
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

/** Milliseconds by its own timer, and its peak memory. */
export function load(description) {
  const argv = ['-f', 'peak %M', process.env.FLUXION, '-L', jgfFile(description), ...SETUP];
  const { status, stdout, stderr, error } = spawnSync('/usr/bin/time', argv, {
    input: 'quit\n',
    encoding: 'utf8',
  });
  if (status !== 0) throw error ?? new Error(`resource-query failed: ${stderr}`);
  return {
    time: 1000 * Number(/Graph Load Time: (\S+)/.exec(stdout)[1]),
    peak: Number(/peak (\d+)/.exec(stderr)[1]) * 1024,
  };
}

/**
 * Loads a cluster once. Each `round` first cancels what the last one left. It gives the median of
 * Fluxion's own timer, which covers parsing the jobspec and writing the result, but no release. That
 * timer counts waiting for a core, so the process's mean cpu time is given if that is less.
 */
export function fluxion(cluster) {
  const child = spawn(process.env.FLUXION, ['-L', jgfFile(cluster), ...SETUP], {
    stdio: ['pipe', 'pipe', 'inherit'],
  });
  const lines = createInterface({ input: child.stdout })[Symbol.asyncIterator]();
  let jobs = 0;
  let held = new Set();
  let last;

  async function nextLine() {
    const { value, done } = await lines.next();
    if (done) throw new Error('Fluxion did not answer every request.');
    return value;
  }

  /** The microseconds of cpu that it has used, once it has done all that it was told. */
  async function cpuTime() {
    child.stdin.write('stat\n');
    while (!(await nextLine()).includes('Avg. Match Time'));
    return parseInt(readFileSync(`/proc/${child.pid}/schedstat`, 'utf8')) / 1000;
  }

  async function answer(id) {
    for (let isRefused = false; ;) {
      const line = await nextLine();
      isRefused ||= line.includes('No matching resources found');
      const time = Number(/ELAPSE=(\S+)/.exec(line)?.[1]) * 1e6;
      // A jobspec that it cannot handle looks like a refusal, but takes no time.
      if (time === 0) throw new Error('Fluxion could not read a request.');
      if (isRefused) held.delete(id);
      if (time) return { time, isRefused };
    }
  }

  /** `ids` has the job of each earlier move, and gains those of these. */
  async function play(moves, ids) {
    const first = ids.length;
    const commands = moves.map((move) => {
      if (typeof move !== 'number') {
        held.add(++jobs);
        ids.push(jobs);
        return `match allocate ${fileOf(move, () => move)}\n`;
      }
      ids.push(undefined);
      held.delete(ids[move]);
      return `cancel ${ids[move]}\n`;
    });
    child.stdin.write(commands.join(''));
    const answers = [];
    for (const id of ids.slice(first)) if (id) answers.push(await answer(id));
    return answers;
  }

  return {
    async round(scenario) {
      const ids = [];
      // Refusals change nothing, so their setup holds for every round.
      if (!scenario.refused || scenario !== last) {
        child.stdin.write([...held].map((id) => `cancel ${id}\n`).join(''));
        held = new Set();
        await play(scenario.setup, ids);
      }
      last = scenario;
      const before = await cpuTime();
      const timed = await play(scenario.moves.slice(0, scenario.peerMoves), ids);
      const cpu = ((await cpuTime()) - before) / timed.length;
      return checked(scenario, {
        time: Math.min(median(timed.map(({ time }) => time)), cpu),
        refused: timed.filter(({ isRefused }) => isRefused).length / timed.length,
      });
    },
    async close() {
      child.kill();
      await once(child, 'close');
    },
  };
}
