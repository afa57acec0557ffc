// Reads the output of `sacct -P` or `sacct -p`, with any columns.
import { invalid } from '../../../model/errors.ts';
import { layoutOf } from '../../../formats/separated.ts';
import { keyOf } from '../columns.ts';
import { Fault, type FileSource, type Sink } from '../../source.ts';
import { sheetAt, splitter } from '../sheet.ts';
import { checkRowLength, eachLine, MOST_LINES_ABOVE_HEADER } from '../text.ts';
import { hasFiguresOfStep, Header, type SacctRow } from './columns.ts';
import { Jobs } from './jobs.ts';

/** Gives all that is read. `-D` keeps the earlier runs of a requeued job. */
export const SACCT_COMMAND =
  'sacct -P -D -a -S now-30days -o JobID,JobName,User,Account,Partition,State,ExitCode,Submit,Eligible,Start,End,Elapsed,Timelimit,NNodes,NTasks,ReqMem,AllocTRES,TotalCPU,MaxRSS,TRESUsageInTot';

/** Slurm quotes nothing, and the cells of these columns may hold a bar or a line break. */
const FREE_TEXT = ['jobname', 'constraints', 'submitline', 'comment', 'admincomment', 'workdir'];
/** The most stray separators that are tried in two such columns at once. */
const MOST_SHARED = 8;

/** A column worth having, and the fields of which any one stands in for it. */
const WANTED: Record<string, readonly (keyof SacctRow)[]> = {
  JobID: ['id'],
  JobName: ['name'],
  State: ['state'],
  Elapsed: ['elapsed', 'end', 'reservedCpuTime'],
  Timelimit: ['timeLimit'],
  AllocTRES: ['allocated', 'requested'],
  TotalCPU: ['totalCpu', 'userCpu', 'meanCpu'],
  MaxRSS: ['maxRss', 'usage'],
};

/** A header has one of these, which no other kind of history has. */
const OWN_HEADING =
  /Job[ _]?(ID|Name)|MaxRSS|(Req|Alloc)(CPUS|Mem|TRES|Nodes)|NCPUS|TotalCPU|CPUTimeRAW|Timelimit/i;
/** A header whose headings have the same text between them all, as `--delimiter` gives. */
const DELIMITED = /^\w+([^\w"]{1,8})\w+(?:\1\w+)*\1?$/;
/** An item of a list such as `cpu=4,mem=8G`, and its name. */
const TRES_ITEM = /^(billing|cpu|energy|mem|node|pages|vmem|(?:bb|fs|gres|ic|license)\/[^=]+)=/;

/** Other things that `sacct` prints, and why each will not do. */
const UNUSABLE: readonly (readonly [RegExp, string])[] = [
  [/^(?=.*\b(JobID|JobName|MaxRSS)\b)[\w ]+[\r\n]+-+ -/im, 'in columns, which cuts values short'],
  [/^\s*\{\s*"(meta|jobs)"[^]*"(slurm|derived_exit_code)"\s*:/i, 'as JSON'],
  [/^\d[\d_+]*\|.*[\r\n]+\d[\d_+]*\.(batch|extern|\d+)\|/, 'without its header'],
  [
    /^(?=.*\b(JobID|JobName|MaxRSS)\b)\w+([ :.=/-])\w+(\2\w+)+\2?$/m,
    'with a --delimiter that its values have too',
  ],
];

export const sacct: FileSource = {
  unit: 'line',
  adviceFormat: 'slurm',
  areJobs: true,
  toMeasure: `Only a job's steps have its memory, so do not give sacct -X. Run:\n  ${SACCT_COMMAND}`,

  recognizes(start) {
    // The first header decides, since a script in a trace may speak of `sacct` too.
    for (const line of start.split(/[\r\n]+/, MOST_LINES_ABOVE_HEADER)) {
      if (!line.startsWith('{') && sheetAt(line)) return false;
      if (layoutAt(line)) return true;
    }
    return UNUSABLE.some(([pattern]) => pattern.test(start));
  },

  async read(chunks, sink) {
    const rows = new Rows(sink);
    rows.finish(await eachLine(chunks, sink.file, (line, number) => rows.take(line, number)));
  },
};

interface Layout {
  readonly line: string;
  readonly header: Header;
  readonly headings: readonly string[];
  /** Where the columns of free text are. */
  readonly free: readonly number[];
  readonly separator: string;
  readonly split: (text: string) => string[];
}

/** The layout that this line sets, if it is a header. A pasted command is none. */
function layoutAt(line: string, known?: string): Layout | undefined {
  if (!OWN_HEADING.test(line) || /^\{|\bsacct\b/.test(line)) return undefined;
  // A usual separator may be padded or quoted. No character of a time, a size or a state will do.
  const [, delimiter = ''] = DELIMITED.exec(line) ?? [];
  const isUnusual = !/^( *[\t,;|] *| *|[:.=/-])$/.test(delimiter);
  const separator = isUnusual ? delimiter : (known ?? layoutOf(line).separator);
  const split = isUnusual
    ? (text: string): string[] => text.split(separator)
    : splitter(separator, line.includes(`${separator} `));
  const headings = split(line);
  const header = new Header(headings);
  const keys = headings.map(keyOf);
  if (header.fields.size < 2) return undefined;
  const free = FREE_TEXT.map((key) => keys.indexOf(key)).filter((index) => index >= 0);
  return { line, header, headings, free, separator, split };
}

class Rows {
  readonly #sink: Sink;
  readonly #jobs = new Jobs();
  #layout?: Layout;
  #above = '';
  /** The row in hand, which the next line may carry on, and its line. */
  #length = 0;
  #cells: string[] = [];
  #line = 0;
  /** The line of the last job, which stands in for a missing id. */
  #jobLine = 0;
  /** Whether that job's row has no figures of a step, so that a row below it that has some is its step. */
  #awaitsSteps = false;
  /** Whether the last column holds sizes, as `MaxRSS` does without `--noconvert`. */
  #endsInUnit = false;

  constructor(sink: Sink) {
    this.#sink = sink;
  }

  take(line: string, number: number): void {
    // Outputs that were joined each have a header, and need not have the same columns.
    const layout =
      line === this.#layout?.line ? this.#layout : layoutAt(line, this.#layout?.separator);
    if (layout) {
      if (!layout.header.tellsSteps)
        throw this.#refusal('without JobID, which ties a step to its job');
      this.#flush();
      this.#layout = layout;
    } else if (!this.#layout) {
      this.#above += `${line}\n`;
      if (number > MOST_LINES_ABOVE_HEADER) throw this.#noHeader();
    } else if (!/^[\s"|,;]*$/.test(line)) {
      const { split, headings, free } = this.#layout;
      const cells = split(line);
      const endsInText = free.includes(this.#cells.length - 1);
      if (endsInText && Math.max(this.#cells.length, cells.length) < headings.length) {
        checkRowLength((this.#length += line.length + 1), this.#sink.file);
        this.#cells.push(`${this.#cells.pop()}\n${cells[0]}`);
        this.#cells = this.#cells.concat(cells.slice(1));
      } else {
        this.#flush();
        [this.#length, this.#cells, this.#line] = [line.length, cells, number];
      }
    }
  }

  /** `rest` is what followed the last line break. */
  finish(rest: string): void {
    if (!this.#layout) throw this.#noHeader();
    // A size that has lost its end would pass for a small number of bytes.
    const lostUnit = this.#endsInUnit && /^[1-9][\d.]*$/.test(this.#cells.at(-1) ?? '');
    if (rest !== '' && lostUnit) this.#cells.pop();
    this.#flush(rest !== '');
    const { fields } = this.#layout.header;
    this.#jobs.finish(this.#sink, fields);
    const lacksEligible = !fields.has('eligible');
    if (fields.has('submit') || !lacksEligible)
      this.#sink.describe({ scheduler: 'slurm', unit: 'node', lacksEligible });
    const lacking = Object.keys(WANTED).filter(
      (name) => !WANTED[name]!.some((one) => fields.has(one)),
    );
    if (lacking.length > 0)
      this.#sink.warn(
        `it has no ${lacking.join(', ')}. This gives all that allot uses:\n  ${SACCT_COMMAND}`,
      );
  }

  #flush(mayBeCut = false): void {
    if (this.#cells.length === 0) return;
    const row = rowIn(this.#cells, this.#layout!);
    if (row instanceof Fault) {
      this.#sink.add(mayBeCut ? new Fault('it is cut short') : row, this.#line);
      // If this was a job, its steps must not go to the one above.
      this.#jobLine = this.#line;
    } else {
      row.id ??= this.#idByPlace(row);
      this.#jobs.add(row, this.#line);
    }
    this.#endsInUnit ||= /^[\d.]+[KMGT]$/.test(this.#cells.at(-1)!);
    this.#cells = [];
  }

  /** `sacct` prints a job's steps right under it. */
  #idByPlace(row: SacctRow): string {
    const { isStep, name } = row;
    if (!isStep || (isStep === 'perhaps' && !this.#awaitsSteps)) {
      this.#awaitsSteps = !hasFiguresOfStep(row);
      return `line ${(this.#jobLine = this.#line)}`;
    }
    return `line ${this.#jobLine}.${name === 'batch' || name === 'extern' ? name : 0}`;
  }

  #noHeader(): Error {
    const [, why = 'without its header'] =
      UNUSABLE.find(([pattern]) => pattern.test(this.#above)) ?? [];
    return this.#refusal(why);
  }

  #refusal(why: string): Error {
    const { file } = this.#sink;
    return invalid(`this is the output of sacct ${why}. Run:\n  ${SACCT_COMMAND}`, { file });
  }
}

/** `--delimiter=,` splits the lists of resources too. A name that comes again begins another list. */
function withListsJoined(cells: readonly string[]): string[] {
  const joined: string[] = [];
  const names = new Set<string>();
  for (const cell of cells) {
    const name = TRES_ITEM.exec(cell)?.[1];
    if (name === undefined || names.has(name)) names.clear();
    joined.push(names.size > 0 ? `${joined.pop()},${cell}` : cell);
    if (name !== undefined) names.add(name);
  }
  return joined;
}

function rowIn(given: string[], { header, headings, free, separator }: Layout): SacctRow | Fault {
  const cells =
    separator === ',' && given.length > headings.length ? withListsJoined(given) : given;
  // `sacct -p` ends each line with a bar, which an editor or a spreadsheet may drop.
  if (cells.length === headings.length - 1 && headings.at(-1) === '') cells.push('');
  const surplus = cells.length - headings.length;
  if (surplus < 0) return new Fault('it has fewer cells than the header');
  if (surplus === 0) return header.read(cells);
  const joined = (some: readonly string[], at: number, extra: number): string[] =>
    some.toSpliced(at, extra + 1, some.slice(at, at + extra + 1).join(separator));
  // The surplus came from one column of free text or, as a name is in the submit line too, from two.
  const guesses = free.map((at) => joined(cells, at, surplus));
  for (let part = 1; part < surplus && surplus <= MOST_SHARED; part++)
    for (const at of free)
      for (const later of free.filter((index) => index > at))
        guesses.push(joined(joined(cells, at, part), later, surplus - part));
  for (const guess of guesses) {
    const row = header.read(guess);
    if (!(row instanceof Fault)) return row;
  }
  return new Fault('it has more cells than the header');
}
