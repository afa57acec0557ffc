// A line on stderr as each attempt starts and ends. A terminal shows what runs in a live footer instead.
import type { Progress } from '../../plugin/events.ts';
import type { Plugin } from '../../plugin/define.ts';
import { formatHostlist } from '../../model/hostlist.ts';
import type { OpenRecord, TraceRecord } from '../../model/record.ts';
import { formatResources } from '../../model/resources.ts';
import { formatDuration, formatSize } from '../../model/units.ts';
import { printable } from '../print.ts';
import { endingOf } from '../../model/words.ts';

export interface Display {
  readonly plugin: Plugin;
  readonly warn: (message: string) => void;
  readonly countEnded: () => void;
}

type News = Extract<Progress, { state: 'waiting' | 'running' | 'ended' }>;

type State = 'running' | 'queued' | 'waiting';

const MOST_SHOWN = 8;
const REDRAW = 200;

export async function createDisplay(total: number): Promise<Display> {
  return process.stderr.isTTY ? liveDisplay(total) : plainDisplay();
}

function plainDisplay(): Display {
  const write = (line: string): void => void process.stderr.write(`${printable(line)}\n`);
  const told = new Map<string, State>();
  const onProgress = (progress: Progress): void => {
    const { id } = progress.attempt;
    // A log says once that an attempt waits, and once why it is queued, however often the details change.
    if (progress.state !== 'waiting') told.delete(id);
    else if (told.get(id) === stateOf(progress) || (progress.queued && !progress.queued.reason))
      return;
    else told.set(id, stateOf(progress));
    if (isNews(progress)) write(lineFor(progress));
  };
  return {
    plugin: {
      name: 'allot:progress',
      setup: () => ({ onProgress }),
    },
    warn: (message) => write(`warning: ${message}`),
    countEnded: () => {},
  };
}

async function liveDisplay(total: number): Promise<Display> {
  const footer = (await import('log-update')).createLogUpdate(process.stderr);
  const active: Record<State, Map<string, News>> = {
    running: new Map(),
    queued: new Map(),
    waiting: new Map(),
  };
  const since = new WeakMap<Progress, number>();
  let ended = 0;

  const draw = (): void => {
    const { running, queued, waiting } = active;
    const inQueue = queued.size > 0 ? ` ${queued.size} queued,` : '';
    const lines = [
      `${ended} of ${total} tasks ended, ${running.size} running,${inQueue} ${waiting.size} waiting`,
    ];
    for (const events of [running, queued, waiting]) {
      for (const event of events.values()) {
        if (lines.length > MOST_SHOWN) break;
        const seconds = Math.floor((Date.now() - since.get(event)!) / 1000);
        lines.push(
          `  ${lineFor(event)}${seconds > 0 ? `  ${formatDuration(seconds * 1000)}` : ''}`,
        );
      }
    }
    footer(printable(lines.join('\n')));
  };
  const onProgress = (progress: Progress): void => {
    for (const events of Object.values(active)) events.delete(progress.attempt.id);
    if (!isNews(progress)) return;
    if (progress.state === 'ended') return footer.persist(printable(lineFor(progress)));
    active[stateOf(progress)].set(progress.attempt.id, progress);
    since.set(progress, Date.now());
  };
  const setup: Plugin['setup'] = () => {
    const timer = setInterval(draw, REDRAW).unref();
    const onClose = (): void => {
      clearInterval(timer);
      footer.clear();
      footer.done();
    };
    return { onProgress, onClose };
  };
  return {
    plugin: { name: 'allot:progress', setup },
    warn: (message) => footer.persist(`warning: ${printable(message)}`),
    countEnded: () => (ended += 1),
  };
}

/** The summary counts the tasks that were cancelled while they waited. */
function isNews(progress: Progress): progress is News {
  if (progress.state !== 'ended') return ['waiting', 'running'].includes(progress.state);
  return progress.record.status !== 'ABORTED' || progress.record.start !== undefined;
}

function stateOf(progress: Exclude<News, { state: 'ended' }>): State {
  return progress.state === 'waiting' && progress.queued ? 'queued' : progress.state;
}

function lineFor(progress: News): string {
  const { attempt } = progress;
  const line = (state: string, detail: string): string =>
    `${state.padEnd(9)} ${nameOf(progress.record)}: ${detail}`;
  if (progress.state === 'waiting')
    return line(
      stateOf(progress),
      `${progress.queued ? 'on' : 'for'} ${progress.waitingFor}${startOf(progress.expectedStart)}`,
    );
  if (progress.state === 'ended')
    return line(progress.record.status.toLowerCase(), describeEnd(progress.record));
  const place = progress.nodes.length > 0 ? `on ${formatHostlist(progress.nodes)}` : '';
  return line('running', [formatResources(attempt.resources), place].filter(Boolean).join(' '));
}

function startOf(expectedStart?: number): string {
  if (expectedStart === undefined) return '';
  const seconds = Math.max(1, Math.round((expectedStart - Date.now()) / 1000));
  return `, should start within ${formatDuration(seconds * 1000)}`;
}

function nameOf({ name, attempt }: OpenRecord): string {
  return attempt > 1 ? `${name}, attempt ${attempt}` : name;
}

function describeEnd(record: TraceRecord): string {
  const { status, realtime, peakRss, memory, errorAction } = record;
  const parts = [
    status !== 'COMPLETED' && endingOf(record),
    realtime !== undefined && formatDuration(realtime),
    peakRss && `peak ${formatSize(peakRss)}${memory ? ` of ${formatSize(memory)}` : ''}`,
  ];
  return parts.filter(Boolean).join(', ') + (errorAction ? ` → ${errorAction.toLowerCase()}` : '');
}
