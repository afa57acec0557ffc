// What each method of `allot serve` does.
import type { Allocation, Cluster, Group, Host } from '../index.ts';
import { invalid } from '../model/errors.ts';
import { bindMethods, type Handlers, type Methods } from './protocol/bind.ts';
import { HANDED_ON, HOST_METHODS } from './protocol/table.ts';
import { hostClosed, type Session } from './session.ts';

type Kept = Pick<Allocation, 'nodes' | 'units'> & { id: string };

/** Changes the host's policy to these plugins, or else to what its config now says. Gives their names. */
export type SetPolicy = (
  plugins?: readonly (string | { name: string; options?: unknown })[],
) => Promise<string[]>;

export function methodsOf(
  host: Host,
  cluster: Cluster,
  session: Session,
  setPolicy: SetPolicy,
): Methods {
  const allocations = new Map<string | undefined, { allocation: Allocation; group?: Group }>();
  let allocated = 0;
  const keep = (allocation?: Allocation, group?: Group): Kept | undefined => {
    if (!allocation) return undefined;
    const id = `${++allocated}`;
    allocations.set(id, { allocation, group });
    return { id, nodes: allocation.nodes, units: allocation.units };
  };
  const groupOf = (given?: { allocation: { id?: string } }): Group | undefined => {
    const found = given && allocations.get(given.allocation.id)?.group;
    if (!given || found) return found;
    throw invalid('must come from acquireGroup, and not be released.', {
      path: ['params', 'group'],
    });
  };
  const giveEither = (choice: string): Error =>
    invalid(`give either an attempt, or ${choice}.`, { path: ['params'] });

  const handlers: Handlers<typeof HOST_METHODS> = {
    prepare: ({ task, failures }) => host.prepare(task, failures),
    acquire: ({ attempt, ...options }) => session.acquire(attempt, options),
    tryAcquire: ({ attempt }) => session.tryAcquire(attempt),
    execute: ({ attempt }) => session.execute(attempt),
    // One that has just ended is passed over, since a client cannot know of that in time.
    observe: ({ attempt, usage }) => session.leases.get(attempt.id)?.observe(usage),
    cancel({ attempt, task }) {
      if (attempt && !task) return session.leases.cancel(attempt.id);
      if (task && !attempt) return session.cancelTask(task);
      throw giveEither('a task');
    },
    release({ attempt, allocation }) {
      if (attempt && !allocation) return session.leases.release(attempt.id);
      if (attempt || !allocation) throw giveEither('an allocation');
      const kept = allocations.get(allocation.id);
      allocations.delete(allocation.id);
      if (kept?.group) kept.group.release();
      else if (kept) cluster.release(kept.allocation);
      return undefined;
    },
    report: ({ attempt, outcome }) => session.leases.report(attempt, outcome),
    run: ({ task, group, ...options }) => session.run(task, { ...options, group: groupOf(group) }),
    async acquireGroup({ task, group: outer, held }) {
      const group = await session.acquireGroup(task, { held, group: groupOf(outer) });
      const { allocation, shape, resources } = group;
      return { allocation: keep(allocation, group)!, shape, resources };
    },
    explain({ attempt, shape, consumes, strategy }) {
      if (attempt && !shape && !consumes && !strategy) return host.explain(attempt);
      if (shape && !attempt) return cluster.explain(shape, { consumes, strategy });
      throw giveEither('a shape and what it consumes');
    },
    snapshot: () => host.snapshot(),
    allocate: ({ shape, ...options }) => keep(cluster.allocate(shape, options)),
    claim: ({ paths }) => keep(cluster.claim(paths)),
    usage: () => cluster.usage(),
    nodes: () => cluster.nodes(),
    add: ({ description }) => cluster.add(description),
    remove: ({ path }) => cluster.remove(path),
    drain: ({ path, ...downtime }) => cluster.drain(path, downtime),
    undrain: ({ path }) => cluster.undrain(path),
    setPlugins: async ({ plugins }) => ({ plugins: await setPolicy(plugins) }),
    close: ({ status, wait, grace }) =>
      wait === undefined ? session.close(status) : session.closeWithin({ status, wait, grace }),
  };
  return Object.fromEntries(
    Object.entries(bindMethods(HOST_METHODS, handlers, HANDED_ON)).map(([name, call]) => [
      name,
      (params) => {
        if (session.closed) throw hostClosed();
        return call(params);
      },
    ]),
  );
}
