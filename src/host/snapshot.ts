// What waits, for what, and what runs where.
import type { Unit } from '../cluster/allocation.ts';
import { defined } from '../lib/plain.ts';
import { describeMeter } from '../model/meters.ts';
import type { Usage } from '../model/outcome.ts';
import type { OpenRecord } from '../model/record.ts';
import { describeShape } from '../model/shape.ts';
import { fullMeterOf } from '../scheduler/demand.ts';
import { compareTickets, type Ticket } from '../scheduler/ticket.ts';
import type { AttemptMachine, HostContext } from './attempt.ts';
import { openRecordOf } from './records.ts';

/** An attempt that has not started. For a task that waits out a retry's delay, it is the one that failed. */
export interface WaitingAttempt extends OpenRecord {
  readonly waitingFor: string;
  /** When it is promised to start, or its deferral or delay ends. */
  readonly expectedStart?: number;
}

/** An attempt, or a group, that holds capacity. */
export interface RunningAttempt extends OpenRecord {
  readonly start: number;
  readonly nodes: readonly string[];
  readonly units: readonly Unit[];
  /** The last that its executor observed. */
  readonly usage?: Usage;
}

/** A host at one moment, as plain JSON and with secrets masked. */
export interface Snapshot {
  readonly time: number;
  /** In the order of the queue, and then those that wait for a time. */
  readonly waiting: readonly WaitingAttempt[];
  readonly running: readonly RunningAttempt[];
}

export function snapshotOf({ open, clock, scheduler, secretsOf }: HostContext): Snapshot {
  const [queued, later, running]: [AttemptMachine[], WaitingAttempt[], RunningAttempt[]] = [
    [],
    [],
    [],
  ];
  for (const machine of open) {
    const { lease, deferral } = machine;
    const { attempt } = lease ?? machine;
    if (deferral) later.push({ ...openRecordOf(attempt, secretsOf(attempt)), ...deferral });
    else if (!lease) queued.push(machine);
    else {
      const { nodes, units } = lease.allocation;
      const record = openRecordOf(attempt, secretsOf(attempt));
      running.push(defined({ ...record, start: lease.start, nodes, units, usage: lease.usage }));
    }
  }
  queued.sort((a, b) => compareTickets(a.ticket!, b.ticket!));
  const waiting = queued.map(({ attempt, ticket, state }) =>
    defined({
      ...openRecordOf(attempt, secretsOf(attempt)),
      waitingFor: state === 'starting' ? 'a plugin' : waitingFor(ticket!),
      expectedStart: scheduler.promiseTo(ticket!),
    }),
  );
  later.sort((a, b) => a.expectedStart! - b.expectedStart!);
  return { time: clock.now(), waiting: [...waiting, ...later], running };
}

/** The meter that holds up all of a ticket's alternatives, or else their shapes. */
export function waitingFor({ demands }: Ticket): string {
  const meters = demands.map(fullMeterOf);
  if (meters.every(Boolean)) return describeMeter(meters[0]!);
  const shapes = demands.flatMap(({ size }) => size?.request.shape ?? []);
  return shapes.map(describeShape).join(', or ') || 'earlier tasks';
}
