// Chooses the tasks with which to probe a policy.
import { keyed } from '../../lib/keyed.ts';
import { SIZE_FIELDS } from '../../model/dimensions.ts';
import type { Plugin } from '../../plugin/define.ts';
import { type Selector, selects } from '../../plugin/selectors.ts';
import { defined } from '../../lib/plain.ts';
import type { Task } from '../../model/task.ts';
import { GB } from '../../model/units.ts';

export interface Subject {
  readonly title: string;
  readonly task: Task;
  /** Whether its amounts are made up, so that it says nothing about what fits a real cluster. */
  readonly invented?: boolean;
}

export interface Wanted {
  readonly labels: readonly string[];
  readonly names: readonly string[];
  /** Those of a jobspec. They replace the tasks that would be made up from the policy. */
  readonly tasks?: readonly Task[];
}

/** Growth that starts from a declaration shows only in a task that has one. */
const DECLARED = { ...keyed(SIZE_FIELDS, () => GB), time: 3_600_000 };
const ANY_NAME = 'task';
/** Each group of a pattern multiplies its examples. */
const MOST_SPELT = 100;

export function subjectsFor(
  plugins: readonly Plugin[],
  wanted: Wanted,
  warn: (message: string) => void,
): Subject[] {
  const own = wanted.tasks ? [] : plugins;
  const given = [...wanted.labels.map(labelled), ...wanted.names.map((name) => ({ name }))];
  const examples = own.flatMap(({ labels = [], selectors = [] }) => [
    ...labels.map(labelled),
    ...selectors.flatMap((selector) => {
      const tasks = examplesOf(selector);
      if (tasks.length === 0 && !given.some((task) => selects(selector, task))) {
        warn(
          `nothing is probed for ${selector.by} "${selector.pattern}". Give --label, --name or a jobspec.`,
        );
      }
      return tasks;
    }),
  ]);

  const madeUp = [...(wanted.tasks ? [] : [{ name: ANY_NAME }]), ...examples, ...given].flatMap(
    (task: Task) => {
      const title = task.labels
        ? `label ${task.labels[0]}`
        : task.name === ANY_NAME
          ? 'a task with no label'
          : `task ${task.name}`;
      return [
        { title, task },
        { title, task: { ...task, resources: DECLARED }, invented: true },
      ];
    },
  );
  const real = (wanted.tasks ?? []).map(({ id, tag, env, command, ...task }) => ({
    title: `task ${task.name}`,
    task: defined(task),
  }));
  return [
    ...new Map(
      [...real, ...madeUp].map((subject) => [JSON.stringify(subject.task), subject]),
    ).values(),
  ];
}

function labelled(label: string): Task {
  return { name: ANY_NAME, labels: [label] };
}

/** Reads a pattern as a person would: each alternative, less its wildcards. What it negates is of interest too. */
function examplesOf({ by, pattern }: Selector): Task[] {
  const positive = pattern.replace(/^!/, '');
  const group = /\((?:\?:)?([^()]*)\)/;
  const spell = (text: string): string[] => {
    const [whole, inside] = group.exec(text) ?? [];
    return whole ? inside!.split('|').map((choice) => text.replace(whole, () => choice)) : [text];
  };
  let spelt = [positive];
  while (spelt.some((text) => group.test(text))) spelt = spelt.flatMap(spell).slice(0, MOST_SPELT);
  const texts = spelt
    .flatMap((text) => text.split('|'))
    .map((text) => text.replace(/\.[*+]/g, 'x').replace(/\\(.)|[$^?]/g, '$1'));
  const tasks = [...new Set(texts)]
    .filter(Boolean)
    .map((text) => (by === 'withLabel' ? labelled(text) : { name: text }));
  return tasks.filter((task) => selects({ by, pattern: positive }, task));
}
