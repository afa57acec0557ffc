// What each account holds on one cluster, over all its hosts and through changes of policy.
import { type Attempt, type PluginContext, totalOf } from 'allot';

export const RESOURCES = ['cpus', 'memory', 'accelerator', 'tasks'] as const;

type Resource = (typeof RESOURCES)[number];
type Amounts = Record<Resource, number>;

export type Limits = { readonly [Name in Resource]?: number | undefined };

/** One instance of the plugin. */
interface Policy extends Pick<PluginContext, 'demoteAccount'> {
  readonly limitsOf: (account: string) => Limits;
  readonly borrow: boolean;
}

interface Account {
  readonly held: Amounts;
  /** For each resource, how many of its attempts hold some that is on no meter. */
  readonly unmetered: Amounts;
  isDemoted: boolean;
}

/** Well under the thousandth that shares are given in, and well over the rounding of their sum. */
const ROUNDING = 1e-6;

const TYPES = Object.fromEntries(RESOURCES.map((resource) => [resource, `quota of ${resource}`]));

const onClusters = new WeakMap<object, Holdings>();

export function meterOf({ account }: Attempt, resource: Resource): { type: string; id: string } {
  return { type: TYPES[resource]!, id: account || '(no account)' };
}

export function amountOf({ shape, resources }: Attempt, resource: Resource): number {
  return resource === 'tasks' ? 1 : totalOf(shape, resources, resource);
}

/** Whether it is on its account's meter, under a quota of at most `limit`. */
function isMetered(attempt: Attempt, resource: Resource, limit = Infinity): boolean {
  const { type, id } = meterOf(attempt, resource);
  return attempt.consumes.some(
    (use) => use.type === type && use.id === id && use.capacity! <= limit,
  );
}

/** A resource of which an attempt alone needs more than the quota. */
export function excessOf(attempt: Attempt, limits: Limits): Resource | undefined {
  return RESOURCES.find((one) => {
    const limit = limits[one];
    return limit !== undefined && amountOf(attempt, one) > limit + ROUNDING;
  });
}

function nothing(): Amounts {
  return { cpus: 0, memory: 0, accelerator: 0, tasks: 0 };
}

export class Holdings {
  readonly #accounts = new Map<string, Account>();
  readonly #ids = new Set<string>();
  /** The last to join decides who is demoted. */
  #policies: readonly Policy[] = [];

  static on(cluster: PluginContext['cluster']): Holdings {
    if (!onClusters.has(cluster)) onClusters.set(cluster, new Holdings());
    return onClusters.get(cluster)!;
  }

  join(policy: Policy): this {
    this.#policies = [...this.#policies, policy];
    for (const [name, { isDemoted }] of this.#accounts) {
      if (isDemoted) policy.demoteAccount(name, true);
      this.#review(name, policy);
    }
    return this;
  }

  leave(policy: Policy): void {
    this.#policies = this.#policies.filter((other) => other !== policy);
    const next = this.#policies.at(-1) ?? { ...policy, limitsOf: () => ({}) };
    for (const name of this.#accounts.keys()) this.#review(name, next);
  }

  has({ id }: Attempt): boolean {
    return this.#ids.has(id);
  }

  /** Counts an attempt, until the function that it returns is called. */
  add(attempt: Attempt): () => void {
    const { id, account: name = '' } = attempt;
    // Two instances of the plugin in one host both admit it.
    if (this.#ids.has(id)) return () => {};
    if (!this.#accounts.has(name))
      this.#accounts.set(name, { held: nothing(), unmetered: nothing(), isDemoted: false });
    const { held, unmetered } = this.#accounts.get(name)!;
    const amounts = RESOURCES.map((resource) => amountOf(attempt, resource));
    const count = (sign: 1 | -1): void => {
      this.#ids[sign > 0 ? 'add' : 'delete'](id);
      RESOURCES.forEach((resource, at) => {
        held[resource] += sign * amounts[at]!;
        if (amounts[at]! > 0 && !isMetered(attempt, resource)) unmetered[resource] += sign;
      });
      this.#review(name, this.#policies.at(-1));
      if (held.tasks === 0) this.#accounts.delete(name);
    };
    count(1);
    return () => count(-1);
  }

  /**
   * A resource whose quota an attempt would pass, where its meter cannot tell: what started before the
   * quota was set, or while it could be borrowed, is on no meter, and what was sized then may know a larger quota.
   */
  lackBeyondMeters(attempt: Attempt, limits: Limits): Resource | undefined {
    const account = this.#accounts.get(attempt.account ?? '');
    return RESOURCES.find((resource) => {
      const limit = limits[resource];
      if (limit === undefined || !account || this.has(attempt)) return false;
      if (account.unmetered[resource] === 0 && isMetered(attempt, resource, limit)) return false;
      const amount = amountOf(attempt, resource);
      return amount > 0 && account.held[resource] + amount > limit + ROUNDING;
    });
  }

  #review(name: string, policy: Policy | undefined): void {
    if (!policy) return;
    const account = this.#accounts.get(name)!;
    const isDemoted = account.held.tasks > 0 && isFull(account.held, policy.limitsOf(name), policy);
    if (isDemoted === account.isDemoted) return;
    // An instance's demotions end with it, so each makes them all.
    for (const one of new Set([policy, ...this.#policies])) one.demoteAccount(name, isDemoted);
    account.isDemoted = isDemoted;
  }
}

/**
 * With `borrow`, whether another attempt of the account's average size would be a loan. Without, whether
 * no task at all could start: one that is within the quota must keep its place.
 */
function isFull(held: Amounts, limits: Limits, { borrow }: Policy): boolean {
  const limitOf = (resource: Resource): number => limits[resource] ?? Infinity;
  if (!borrow) return held.tasks >= limitOf('tasks') || held.cpus + ROUNDING > limitOf('cpus');
  return RESOURCES.some((one) => held[one] + held[one] / held.tasks > limitOf(one) + ROUNDING);
}
