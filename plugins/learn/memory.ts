// The memory that an attempt asks for: a first guess, and then small steps that guard it.
import { type Attempt, capped, type Failure, formatSize, GB, MB } from 'allot';
import type { Experience } from './experience.ts';
import { GROWTH, nextRequest, ROOM, type Stakes } from './ladder.ts';
import type { Evidence } from './peaks.ts';
import type { Process } from './process.ts';
import { type Tool, toolOf } from './tools.ts';

/** An amount for a patch, and why. */
export interface Choice {
  readonly amount: number;
  readonly reason: string;
}

/** A choice with no amount keeps what the task declares. */
export type MemoryChoice = Partial<Choice> & Pick<Choice, 'reason'>;

/** All that bears on one attempt's size. */
export interface Case {
  readonly attempt: Attempt;
  readonly process?: Process;
  readonly experience?: Experience;
  readonly tool?: Tool;
}

interface MemoryCase extends Case {
  readonly stakes: Stakes;
}

type Step = (choice: Choice, given: MemoryCase) => MemoryChoice;

/** The room above a tool's largest peak: a factor if one set of samples knows it or several do, and an amount. */
const TABLE_ROOM = { oneSet: 1.5, several: 1.2, added: 2 * GB };
/** The table is followed only where that pays though it is wrong so often. */
const TABLE_RISK = 0.1;
/** After so many peaks of this run, half the room is left. */
const HALF_ROOM_AFTER = 32;
/** Up to `most` times the largest seen, a request grows by this power of the input. That leaves room above a line. */
const BEYOND = { power: 1.5, most: 2 };
/** A declared request that is less than so much above a failed one is not worth a retry. */
const LEAST_GAIN = 1.1;

const GUARDS: readonly Step[] = [
  leaveRoom,
  growBeyondSeen,
  stayWithinDeclared,
  heedFailures,
  standBack,
];

/** Undefined while nothing is known of the process. */
export function memoryFor(
  given: MemoryCase,
  { min, max }: { readonly min: number; readonly max: number },
): MemoryChoice | undefined {
  const { attempt, experience, stakes } = given;
  const { declared } = stakes;
  let failed = experience?.peaks.tooLittleFor(attempt.taskId) ?? 0;
  for (const failure of attempt.failures) failed = Math.max(failed, ranOutAt(failure));
  const evidence = experience?.peaks.evidenceFor(attempt, declared);
  const choice = failed ? retryBoldly(failed, given, evidence) : firstRequest(given, evidence);
  if (choice?.amount === undefined) return choice;

  // A tool that is short of memory may just exit with an error, so that retry gets no less.
  const isDoubted = attempt.failures.some(({ cause }) => cause === 'error');
  const least = isDoubted && declared ? declared : Math.min(min, declared ?? min);
  const rounded =
    choice.amount <= (declared ?? 0)
      ? Math.min(declared!, roundedUp(choice.amount))
      : roundedUp(choice.amount);
  const wanted = Math.max(rounded, least);
  const amount = capped(wanted, max, declared);
  const cap = amount < wanted ? `; the cap is ${formatSize(amount)}` : '';
  return { amount, reason: choice.reason + cap };
}

function firstRequest(given: MemoryCase, evidence?: Evidence): MemoryChoice | undefined {
  const { experience, stakes, process } = given;
  let choice: MemoryChoice | undefined = evidence
    ? { amount: experience!.peaks.firstRequest(evidence, stakes), reason: evidence.reason }
    : fromTable(given);
  if (!choice) return !experience && process?.doubt ? { reason: process.doubt } : undefined;
  for (const guard of evidence ? GUARDS : [heedFailures, standBack])
    if (choice.amount !== undefined) choice = guard(choice as Choice, given);
  return choice;
}

/** With no peak of its own, a task starts from what its tool has used elsewhere. */
function fromTable({ attempt, process, tool, stakes }: MemoryCase): MemoryChoice | undefined {
  const { declared, others } = stakes;
  if (!tool || !declared) return undefined;
  const { name } = attempt.task;
  if (tool.inputSize && (attempt.task.inputSize ?? 0) > ROOM * tool.inputSize)
    return { reason: `its input is larger than any that ${toolOf(name)} is known with` };
  const peak = Math.max(tool.peak, process?.largest ?? 0);
  const room = tool.sets > 1 ? TABLE_ROOM.several : TABLE_ROOM.oneSet;
  const amount = room * peak + TABLE_ROOM.added;
  const reason = `${toolOf(name)} has used up to ${formatSize(peak)} in other runs`;
  const pays = (1 - TABLE_RISK) * (declared - amount) > TABLE_RISK * (amount + others);
  return pays ? { amount, reason } : { reason: `${reason}, so a cut would save little` };
}

/** The next samples are not the last ones. That matters less as more of this run's own have been seen. */
function leaveRoom({ amount, reason }: Choice, { experience, stakes }: MemoryCase): Choice {
  const { largest, alikeInThisRun } = experience!.peaks;
  const room = 1 + (ROOM - 1) / (1 + alikeInThisRun / HALF_ROOM_AFTER);
  // What the ladder left above the largest peak is room already.
  const roomy = room * Math.min(amount, largest);
  return { amount: Math.max(amount, Math.min(stakes.declared ?? Infinity, roomy)), reason };
}

/** Peaks say little of a larger input than any of theirs, or of a task for which the pipeline asks more. */
function growBeyondSeen(choice: Choice, { attempt, experience, stakes }: MemoryCase): MemoryChoice {
  const { declared = Infinity } = stakes;
  const { times, of } = experience!.peaks.excessOf(attempt.task, stakes.declared);
  if (times <= 1) return choice;
  const what = of === 'input' ? 'its input' : 'its request';
  const excess = times < 1.05 ? 'above' : `${roundedTimes(times)} times`;
  const why = `${what} is ${excess} the largest seen`;
  if (times > BEYOND.most) return choice.amount > declared ? choice : { reason: why };
  const amount = Math.max(choice.amount, Math.min(declared, choice.amount * times ** BEYOND.power));
  return { amount, reason: `${choice.reason}; ${why}` };
}

function roundedTimes(times: number): string {
  return times.toLocaleString('en', { maximumFractionDigits: times < 10 ? 1 : 0 });
}

/** A request is raised only where one like it has proved too little. */
function stayWithinDeclared(choice: Choice, { experience, stakes }: MemoryCase): Choice {
  const { declared = Infinity } = stakes;
  if (choice.amount <= declared || experience!.peaks.hasOutgrown(declared)) return choice;
  return { amount: declared, reason: choice.reason };
}

/** Until a task completes, a failure in this run shows that other runs are no guide to it. */
function heedFailures(choice: Choice, { experience, stakes }: MemoryCase): MemoryChoice {
  if (experience?.standing !== 'failing' || choice.amount > (stakes.declared ?? Infinity))
    return choice;
  return { reason: 'a task has failed with less, and none has completed in this run' };
}

function standBack(choice: Choice, { experience, stakes }: MemoryCase): MemoryChoice {
  if (!experience?.balance.isLosing || !stakes.declared) return choice;
  return { reason: 'learning has cost this process more than it saved' };
}

/** A second failure costs more than a generous retry does. */
function retryBoldly(failed: number, given: MemoryCase, evidence?: Evidence): Choice {
  const { attempt, experience, stakes } = given;
  const { declared = 0 } = stakes;
  const isFirst = attempt.failures.filter(ranOutAt).length <= 1;
  let bold = GROWTH * failed;
  if (declared > LEAST_GAIN * failed)
    bold = isFirst && experience?.standing === 'proven' ? Math.min(bold, declared) : declared;
  const next = evidence ? nextRequest(evidence.forecast, stakes, failed) : 0;
  const reasons = [`out-of-memory at ${formatSize(failed)}`, evidence?.reason];
  const isWithin = failed < declared / LEAST_GAIN && !experience?.peaks.hasOutgrown(declared);
  const amount = Math.max(bold, isWithin ? Math.min(next, declared) : next);
  return { amount, reason: reasons.filter(Boolean).join('; ') };
}

/** To whole MB, and large amounts by under 0.2%: the host fits each distinct request afresh. */
function roundedUp(bytes: number): number {
  const step = Math.max(MB, 2 ** (Math.floor(Math.log2(bytes)) - 9));
  return Math.ceil(bytes / step) * step;
}

/** How much memory proved too little; 0 for any other failure. */
export function ranOutAt({ cause, resources, usage }: Failure): number {
  return cause === 'out-of-memory' ? (resources.memory ?? usage?.peakRss ?? 0) : 0;
}
