// Where a config shows that another size, or a retry, would change more than what a task reserves.
import { defined } from '../../lib/plain.ts';
import { statedFields } from '../../serve/engine/scheduler-flags.ts';
import { type Advice, hasAmounts, requestsOf, withdrawn } from './advise.ts';
import { AMOUNTS, type Amounts } from './findings.ts';
import type { SettingsAt } from './pipeline.ts';

/** Why each amount must stay as it is. `retry` is why a task must not be retried, which rules out all. */
export type Hazards = Partial<Record<keyof Amounts | 'retry', string>>;

const NUMBER = /(\d+(?:\.\d+)?(?: ?[KMGT]B\b)?)/;
/** These say where a task runs, and not what it computes. */
const PLACING = ['executor', 'queue', 'clusterOptions'];

/** `own` is the pipeline's first request. */
export function hazardsIn(settingsAt: SettingsAt, own: Amounts, advice: Advice): Hazards {
  const hazards: Hazards = {};
  const declared = settingsAt(own, 1);
  const names = Object.keys(declared);
  const retried = settingsAt(own, 2);
  const byAttempt = names.find(
    (name) => !PLACING.includes(name) && retried[name] !== declared[name],
  );
  if (byAttempt) hazards.retry = `${byAttempt} changes with the attempt, and advice adds retries`;

  const { executor, clusterOptions: flags } = declared;
  const scheduler = { name: executor === 'local' ? 'slurm' : executor!, flags };
  const stated = statedFields({ resources: own, scheduler });
  const [first = {}] = requestsOf(advice);
  for (const field of AMOUNTS) {
    const [from, to] = [own[field], first[field]];
    if (to === undefined) continue;
    const at = (amount: number): ReturnType<SettingsAt> =>
      settingsAt({ ...own, [field]: amount }, 1);
    const [advised, ...larger] = [at(to), ...[4, 8].map((times) => at(times * (from ?? to)))];
    const isPassedOn = (name: string): boolean =>
      !['executor', 'queue', 'container'].includes(name) &&
      followsSize(declared[name]!, advised[name], larger[0]![name], larger[1]![name]);
    const branching = names.find((name) => advised[name] !== declared[name] && !isPassedOn(name));
    if (branching) hazards[field] = `${branching} would change by more than a number`;
    else if (stated.includes(field) && larger[0]!.clusterOptions === flags)
      hazards[field] = 'clusterOptions states it';
  }
  return hazards;
}

/** Whether only numbers have changed, none to 0 or to a fraction, and each goes on changing with the size. */
function followsSize(declared: string, ...others: (string | undefined)[]): boolean {
  const [before, after, large, larger] = [declared, ...others].map((text = '') =>
    text.split(NUMBER),
  ) as [string[], string[], string[], string[]];
  return (
    before.length === after.length &&
    after.every((part, at) => {
      if (part === before[at]) return true;
      const isNewFraction = part.includes('.') && !before[at]!.includes('.');
      return (
        at % 2 === 1 && Number.parseFloat(part) > 0 && !isNewFraction && large[at] !== larger[at]
      );
    })
  );
}

/** The advice without the amounts that are not safe to change. */
export function heldBack(advice: Advice, hazards: Hazards): Advice {
  if (!hasAmounts(advice)) return advice;
  if (hazards.retry) return withdrawn(advice, hazards.retry);
  const held = AMOUNTS.filter((field) => advice[field] && hazards[field]);
  if (held.length === 0) return advice;
  const unset = Object.fromEntries(held.map((field) => [field, undefined]));
  return defined({
    ...advice,
    ...unset,
    cpusOnRetry: hazards.cpus ? undefined : advice.cpusOnRetry,
    withoutRetries: defined({ ...advice.withoutRetries, ...unset }),
    evidence: advice.evidence.map((line) => {
      const field = held.find((one) => line.startsWith(`${one}: `));
      return field ? `${field}: left as it is, since ${hazards[field]}` : line;
    }),
  });
}
