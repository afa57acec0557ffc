// What a reader must know to take a table of waste rightly.
import type { Trace } from '../../history/trace.ts';
import { counted } from '../../lib/counted.ts';
import { type Account, accountsOf, isAtLeast, MEASURES } from './account.ts';
import { figure, UNITS } from './words.ts';

/** `total` is the account of all these tasks. */
export function wasteNotes(
  { tasks, source }: Pick<Trace, 'tasks' | 'source'>,
  total: Account,
): string[] {
  const atLimit = source.areJobs ? tasks.flat().filter(({ cause }) => cause === 'timeout') : [];
  const lostAtLimit = lostIn(accountsOf(atLimit.map((run) => [run])).total);
  const lost = !source.areJobs && lostIn(total);
  return [
    lost && `Of the recorded waste, ${lost} were lost to failures. The rest was never used.`,
    lostAtLimit &&
      `Of what is lost, ${lostAtLimit} went on ${counted(atLimit.length, 'job')} that reached the time limit. A job that saves its work there loses less.`,
    isAtLeast(total.gpu) &&
      `The use of ${figure(total.gpu.unmeasured)} ${UNITS.gpu} was not recorded, so their waste is unknown.`,
  ].filter((note) => typeof note === 'string');
}

/** `64 GB-hours and 6 cpu-hours`; false if nothing was lost. */
function lostIn(account: Account): string | false {
  const parts = MEASURES.flatMap((measure) =>
    account[measure].lost ? `${figure(account[measure].lost)} ${UNITS[measure]}` : [],
  );
  return parts.length > 0 && new Intl.ListFormat('en-GB').format(parts);
}
