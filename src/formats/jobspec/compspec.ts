// Reads the next-generation dialect into stages: names resolved, groups nested, replicas written out.
import { digest } from '../../lib/digest.ts';
import { type Jobspec, type SoftwareChoice, type Stage, tasksOf } from '../../model/jobspec.ts';
import { defined } from '../../lib/plain.ts';
import { type Complain, parse, type Path, within } from '../../model/schema.ts';
import { secretsInIds } from '../../model/secret-rules.ts';
import { suggest } from '../../lib/suggest.ts';
import { type Task, titleOf } from '../../model/task.ts';
import { formatDuration } from '../../model/units.ts';
import type { Source } from '../document.ts';
import { type Compspec, compspecSchema, type Entry, type GroupEntry } from './compspec-schema.ts';
import { forRows, preceded, replica } from './copies.ts';
import { declare, lookUp } from './declare.ts';
import { type UnlinkedStage, linkDependencies } from './dependencies.ts';
import { checkImage, checkOutputs, checkPlaceholders } from './placeholders.ts';
import { type Surroundings, withoutOwnOutputs } from './own-outputs.ts';
import { refuseOversize } from './size.ts';
import { readSweep, type RowFinder } from './sweeps.ts';
import { checkVariables } from './variables.ts';

/** The groups that an entry stands in, outermost first. */
type Scope = readonly Task[];

interface Read {
  readonly draft: UnlinkedStage;
  readonly stage: Stage;
}

export function readCompspec({ value, complain }: Source, around?: Surroundings): Jobspec {
  const spec = parse(compspecSchema, value, complain);
  // The rows are written out to find their outputs, so they must be known to be few enough.
  refuseOversize(spec, around?.findRows, complain);
  const findRows = around && withoutOwnOutputs(spec, around, complain);
  return new Reader(spec, complain, findRows).read();
}

class Reader {
  readonly #spec: Compspec;
  readonly #complain: Complain;
  readonly #findRows?: RowFinder;
  readonly #ids = new Set<string>();
  readonly #groupsRead = new Set<GroupEntry>();
  readonly #requires = new Map<string, SoftwareChoice>();
  readonly #warnings: string[] = [];

  constructor(spec: Compspec, complain: Complain, findRows?: RowFinder) {
    this.#findRows = findRows;
    this.#spec = spec;
    this.#complain = complain;
  }

  read(): Jobspec {
    const { name, tasks, groups, requires } = this.#spec;
    const top = this.#entries(tasks, ['tasks'], []);
    const nested = new Set(groups.flatMap((group) => group.tasks.map((entry) => entry.group)));
    // Groups that only refer to each other come last, and are then found to be a cycle.
    for (const group of [...groups.filter((one) => !nested.has(one.name)), ...groups]) {
      if (this.#groupsRead.has(group)) continue;
      const path = ['groups', groups.indexOf(group)];
      if (groups.find((other) => other.name === group.name) !== group) {
        throw this.#complain(`two groups are named "${group.name}". Rename one.`, [
          ...path,
          'name',
        ]);
      }
      top.push(this.#group({ group: group.name }, path, []));
    }
    if (top.length === 0)
      throw this.#complain('there is nothing to run. Add a task with a command.', ['tasks']);
    const drafts = top.map(({ draft }) => draft);
    this.#warnings.push(...linkDependencies(drafts, this.#complain));

    const chosen = new Set([...this.#requires.values()].flat().map((choice) => choice.name));
    const unchosen = Object.entries(requires).filter(([key]) => !chosen.has(key));
    const stages = top.map(({ stage }) => stage);
    return {
      name,
      tasks: tasksOf(stages),
      stages,
      requires: [
        ...this.#requires.values(),
        ...unchosen.map(([key, terms]) => [{ name: key, terms }]),
      ],
      warnings: this.#warnings,
    };
  }

  #entries(entries: readonly Entry[], path: Path, scope: Scope): Read[] {
    const titles = new Set<string>();
    return entries.map((entry, index) => {
      const at = [...path, index];
      if (entry.group !== undefined) return this.#group(entry, at, scope);
      const name = entry.name ?? `${scope.at(-1)?.name ?? 'task'}-${index + 1}`;
      const title = titleOf({ name, tag: entry.tag });
      if (entry.name && titles.size === titles.add(title).size) {
        throw this.#complain(`two tasks are named "${title}". Rename one, or give each a tag.`, [
          ...at,
          'name',
        ]);
      }
      return this.#task({ ...entry, name }, at, scope);
    });
  }

  #task(entry: Entry & { name: string }, path: Path, scope: Scope): Read {
    const { replicas = 1, local = false, each, inputs, outputs, allow_failed, ...rest } = entry;
    const {
      depends_on,
      requires,
      attributes,
      resources,
      before: first,
      limit_threads,
      ...own
    } = rest;
    const complain = within(this.#complain, ...path);
    if (own.command === undefined) throw complain('needs a command, or the name of a group.', []);
    if (local && (resources ?? own.shape))
      throw complain('a local task books nothing. Remove its resources.', ['resources']);
    const sweep = readSweep(entry, this.#findRows, complain);
    const { before, limitThreads, image } = this.#handedDown(entry, scope);
    const written = {
      ...own,
      ...(image && !local && { image }),
      ...this.#declare(entry, path, scope),
    };
    const task = before ? preceded(written, before) : written;

    if (sweep) {
      checkPlaceholders(written, { inputs, outputs, before }, sweep.rows[0]!, complain);
      this.#warnings.push(...checkVariables(written, { inputs, outputs, before }, sweep, complain));
    }
    checkImage(written, sweep?.rows, complain);
    checkOutputs(outputs ?? [], sweep?.rows, complain);

    const single = sweep ? forRows({ ...task, id: writtenId(task, scope) }, sweep) : [task];
    const copies = entry.replicas
      ? single.flatMap((one) => Array.from({ length: replicas }, (_, index) => replica(one, index)))
      : single;
    const tasks = copies.map((one) => this.#identified(one, scope));
    const rows = sweep && tasks.map((_, index) => sweep.rows[Math.floor(index / replicas)]!);
    const wants = wantsOf(entry, path);
    const by = wants.some((want) => want.by) ? {} : undefined;
    const links = { name: task.name, local, rows, dependsOn: [], by };
    return {
      draft: { ...links, path, wants, children: [] },
      stage: defined({ ...links, tasks, inputs, outputs, allowFailed: allow_failed, limitThreads }),
    };
  }

  /** Every `before` runs, the outermost first. Of the other settings, the innermost counts. */
  #handedDown(
    entry: Entry,
    scope: Scope,
  ): { before: string; limitThreads?: boolean; image?: string } {
    const groups = scope.map(({ name }) => this.#spec.groups.find((one) => one.name === name)!);
    const levels = [this.#spec, ...groups, entry];
    return {
      before: levels.flatMap(({ before }) => before ?? []).join('\n'),
      limitThreads: levels.findLast((level) => level.limit_threads !== undefined)?.limit_threads,
      image: levels.findLast((level) => level.image !== undefined)?.image,
    };
  }

  #group(reference: Entry, path: Path, scope: Scope): Read {
    const { groups } = this.#spec;
    const { group: name = '', depends_on, ...extra } = reference;
    const refuse = (problem: string, key = 'group'): Error =>
      this.#complain(problem, [...path, key]);
    const index = groups.findIndex((group) => group.name === name);
    const entry = groups[index];
    if (!entry)
      throw refuse(
        `no group is named "${name}". ${suggest(
          name,
          groups.map((one) => one.name),
        )}`,
      );
    const [misplaced] = Object.keys(extra);
    if (misplaced)
      throw refuse(
        'only depends_on can stand beside group. Put this on the group or its tasks.',
        misplaced,
      );
    if (scope.some((outer) => outer.name === name))
      throw refuse(`this makes a cycle: "${name}" would hold itself.`);
    this.#groupsRead.add(entry);

    const at = ['groups', index];
    const { consumes, priority, queue, prefers, strategy } = entry;
    if (entry.resources === undefined && scope.length === 0) {
      throw this.#complain('needs resources, which it holds for its tasks.', at);
    }
    const group = this.#identified(
      defined({
        name,
        consumes,
        priority,
        queue,
        prefers,
        strategy,
        ...this.#declare(entry, at, scope),
      }),
      scope,
    );
    const inner = this.#entries(entry.tasks, [...at, 'tasks'], [...scope, group]);
    const wants = [...wantsOf(reference, path), ...wantsOf(entry, at)];
    const draft = {
      name,
      path,
      local: false,
      wants,
      children: inner.map((read) => read.draft),
      dependsOn: [],
    };
    return {
      draft,
      stage: { name, group, stages: inner.map((read) => read.stage), dependsOn: draft.dependsOn },
    };
  }

  #declare(entry: Entry | GroupEntry, path: Path, scope: Scope): Partial<Task> {
    const complain = (problem: string, key: string): Error =>
      this.#complain(problem, [...path, key]);
    if (typeof entry.requires === 'string') {
      const choices = lookUp(entry.requires, this.#spec.requires, (problem) =>
        complain(problem, 'requires'),
      );
      this.#requires.set(
        entry.requires,
        choices.map(([name, terms]) => ({ name, terms })),
      );
    }
    if (entry.attributes?.watch)
      this.#warnings.push(complain('watch has no effect.', 'attributes').message);

    const declared = defined({
      ...declare(entry, this.#spec.resources, scope.at(-1), complain),
      requires: typeof entry.requires === 'string' ? undefined : entry.requires,
      account: entry.account ?? scope.at(-1)?.account,
    });
    const time = declared.resources?.time ?? 0;
    const shorter = scope.find(({ resources }) => time > (resources?.time ?? Infinity));
    if (!shorter) return declared;
    const limit = formatDuration(shorter.resources!.time!);
    throw complain(
      `its duration is longer than the ${limit} of group "${shorter.name}".`,
      'attributes',
    );
  }

  #identified(task: Task, scope: Scope): Task {
    // An id is never masked, since it must tell tasks apart.
    const base = secretsInIds(task.env).reduce(
      (text, secret) => text.replaceAll(secret, digest(secret)),
      writtenId(task, scope),
    );
    let id = base;
    for (let repeat = 2; this.#ids.size === this.#ids.add(id).size; repeat++)
      id = `${base} #${repeat}`;
    return id === task.id ? task : { ...task, id };
  }
}

/** Stored runs know their tasks by these ids, so the rule must never change. */
function writtenId(task: Task, scope: Scope): string {
  return task.id ?? [...scope.map((group) => group.name), titleOf(task)].join('/');
}

function wantsOf(
  { depends_on: wanted = [] }: Entry | GroupEntry,
  path: Path,
): UnlinkedStage['wants'] {
  return wanted.map((one, index) => ({
    ...(typeof one === 'string'
      ? { name: one }
      : { name: one.task, by: one.by, optional: one.optional }),
    path: [...path, 'depends_on', index],
  }));
}
