// An attempt's `stdout`, written from a log that may be read many times, by this driver or the next.
import { closeSync, constants, openSync, writeFileSync, writeSync } from 'node:fs';
import { join } from 'node:path';
import { parsedJson } from '../../lib/plain.ts';
import { privateMode } from '../private-files.ts';
import { readIn } from '../workdir.ts';

/** The end of the last whole line: its time, how many lines had that time, and the size of the file there. */
interface Position {
  stamp: string;
  count: number;
  bytes: number;
}

const POSITION = 'log-position';
const STAMP = /^(\d{4}-[\d-]+T[\d:]+)(?:\.(\d+))?(Z|[+-][\d:]+) /;
const LONGEST_STAMP = 40;

function secondOf(stamp: string): number {
  return Date.parse(stamp.replace(/\.\d+/, '').trimEnd());
}

function isBefore(stamp: string, other: string): boolean {
  const fractionOf = (one: string): number => Number(`0.${STAMP.exec(one)![2] ?? 0}`);
  return (secondOf(stamp) - secondOf(other) || fractionOf(stamp) - fractionOf(other)) < 0;
}

export class LogFile {
  readonly #workdir: string;
  readonly #position: Position;

  constructor(workdir: string) {
    this.#workdir = workdir;
    const saved = parsedJson(readIn(workdir, POSITION)?.text ?? '') as Position | undefined;
    this.#position = saved ?? { stamp: '', count: 0, bytes: 0 };
  }

  /** From when to ask for the log. The server takes whole seconds, so some lines come again. */
  get since(): string | undefined {
    const { stamp } = this.#position;
    return stamp ? new Date(secondOf(stamp)).toISOString() : undefined;
  }

  /** Takes a log from `since` with its timestamps, one character for each byte. A line that was cut is written over. */
  async append(chunks: AsyncIterable<string>): Promise<void> {
    const position = this.#position;
    const mode = privateMode(this.#workdir);
    const file = openSync(
      join(this.#workdir, 'stdout'),
      constants.O_WRONLY | constants.O_CREAT,
      mode,
    );
    let toSkip = position.stamp ? position.count : -1;
    let written = position.bytes;
    /** Undefined between lines. */
    let line: { stamp: string; isKnown: boolean } | undefined;
    let rest = '';
    const isKnown = (stamp: string): boolean => {
      if (toSkip < 0) return false;
      if (!stamp || isBefore(stamp, position.stamp)) return true;
      toSkip = stamp === position.stamp ? toSkip - 1 : -1;
      return toSkip >= 0;
    };
    try {
      for await (const chunk of chunks) {
        const pieces = (rest + chunk).split(/(?<=\n)/);
        let text = (rest = '');
        for (let piece of pieces) {
          const isWhole = piece.endsWith('\n');
          if (!line) {
            const stamp = STAMP.exec(piece)?.[0] ?? '';
            if (!stamp && !isWhole && piece.length < LONGEST_STAMP) {
              rest = piece;
              break;
            }
            line = { stamp, isKnown: isKnown(stamp) };
            piece = piece.slice(stamp.length);
          }
          if (!line.isKnown) text += piece;
          // A line with no stamp is the kubelet's own, such as an error.
          if (isWhole && !line.isKnown && line.stamp) {
            position.count = line.stamp === position.stamp ? position.count + 1 : 1;
            position.stamp = line.stamp;
            position.bytes = written + text.length;
          }
          if (isWhole) line = undefined;
        }
        if (!text) continue;
        written += writeSync(file, text, written, 'latin1');
        writeFileSync(join(this.#workdir, POSITION), JSON.stringify(position), { mode });
      }
    } finally {
      closeSync(file);
    }
  }
}
