// One of an engine's tasks, through all its attempts.
import type { HostLease } from '../../host/lease.ts';
import { defined } from '../../lib/plain.ts';
import type { Attempt, Decision } from '../../model/attempt.ts';
import { invalid } from '../../model/errors.ts';
import type { Cause, Failure } from '../../model/outcome.ts';
import { shortOf } from '../../model/reductions.ts';
import type { Resources } from '../../model/resources.ts';
import type { TaskInput } from '../../model/task.ts';
import type { Field, Order, PipelineFailure, PipelineRequest, Size } from './messages.ts';
import { type Bounds, FIELDS, maxResourcesOf, overrule } from './safety.ts';

export interface Sized {
  readonly size: Size;
  /** The pipeline's request, after `post` plugins. */
  readonly requested: Resources;
  /** Absent if it was refused. It is then sized as the pipeline asks, in case it is cached. */
  readonly attempt?: Attempt;
}

interface Leased {
  readonly sized: Sized;
  readonly lease: HostLease;
}

/** In the order of an attempt. From `deciding`, a retry goes back to `sizing`. */
type State =
  | { readonly name: 'sizing' }
  /** `notBefore` is when the delay before a retry is over. */
  | { readonly name: 'sized'; readonly sized: Sized; readonly notBefore: number }
  /** For that delay, for a meter or for a plugin. */
  | { readonly name: 'waiting'; readonly sized: Sized }
  | ({ readonly name: 'submitted' } & Leased)
  /** `answer` is for the engine's `watch`. */
  | ({ readonly name: 'watched'; readonly answer: (order: Order) => void } & Leased)
  | { readonly name: 'deciding' };

/** What an engine is told when it calls a method that the state does not allow. */
const OUT_OF_TURN: Record<State['name'], string> = {
  sizing: 'is being sized. Wait for the answer to size.',
  sized: 'has not been submitted.',
  waiting: 'waits to start. Wait for the answer to submit.',
  submitted: 'is submitted already. Call end first.',
  watched: 'is submitted and watched already. Call end first.',
  deciding: 'has ended. Wait for the answer to end.',
};

/**
 * Who sizes the next attempt. After `given-up` or `disproved` it gets at least the pipeline's request,
 * and after `refused` exactly that, for good.
 */
type Standing = 'policy' | 'given-up' | 'disproved' | 'refused';

const WHY_IN_FULL: Record<Standing, string | undefined> = {
  policy: undefined,
  'given-up': "the policy gave up, so this is the pipeline's request",
  disproved: "a smaller attempt exited 0 and yet failed, so this is the pipeline's request",
  refused: "the policy's request was refused, so this is the pipeline's",
};

/** An attempt that has failed. */
interface Failed {
  readonly failure: PipelineFailure;
  readonly size: Size;
  readonly cause?: Cause;
  readonly exitCode?: number;
}

export class EngineTask {
  readonly identity: TaskInput;
  #request: PipelineRequest;
  #failures: readonly Failure[];
  #standing: Standing;
  #state: State = { name: 'sizing' };

  /** `failures` are those of a task that was lost, and that the engine tries again. */
  constructor(identity: TaskInput, request: PipelineRequest, failures?: readonly Failure[]) {
    this.identity = identity;
    this.#request = request;
    this.#failures = failures ?? [];
    this.#standing = failures ? 'given-up' : 'policy';
  }

  get request(): PipelineRequest {
    return this.#request;
  }

  get failures(): readonly Failure[] {
    return this.#failures;
  }

  get standing(): Standing {
    return this.#standing;
  }

  get state(): State['name'] {
    return this.#state.name;
  }

  get declaration(): TaskInput {
    const { resources, queue } = this.#request;
    const maxResources = maxResourcesOf(this.#request);
    return defined({ ...this.identity, resources, queue, maxResources });
  }

  /** Why its next attempt gets at least the pipeline's request, if it does. */
  get whyInFull(): string | undefined {
    const isFixed = this.#request.reducible === false;
    return (
      WHY_IN_FULL[this.#standing] ?? (isFixed ? 'the engine cannot run it with less' : undefined)
    );
  }

  get bounds(): Bounds {
    const { whyInFull: why } = this;
    const each = (fields: readonly Field[]): Bounds['notLowered'] =>
      why ? Object.fromEntries(fields.map((field) => [field, why])) : {};
    // More cpus would leave less memory for each.
    const exact = this.#standing === 'refused' ? FIELDS : (['cpus'] as const);
    return {
      notLowered: { ...each(FIELDS), ...this.#request.notLowered },
      notChanged: { ...each(exact), ...this.#request.notChanged },
    };
  }

  /** Its state, which must be one of these. */
  in<Name extends State['name']>(...names: Name[]): Extract<State, { name: Name }> {
    if (names.includes(this.#state.name as Name)) return this.#state as never;
    throw invalid(`task "${this.identity.id}" ${OUT_OF_TURN[this.#state.name]}`);
  }

  setSize(sized: Sized, notBefore = 0): void {
    this.#state = { name: 'sized', sized, notBefore };
  }

  /** Goes back to `sizing`, with a request that says more. It gives the state that it leaves. */
  revise(request: PipelineRequest): { notBefore: number } {
    const sized = this.in('sized');
    this.#request = request;
    this.#state = { name: 'sizing' };
    return sized;
  }

  fallBackFromRefusal(): void {
    this.#standing = 'refused';
  }

  wait(): { sized: Sized; notBefore: number } {
    const { sized, notBefore } = this.in('sized');
    this.#state = { name: 'waiting', sized };
    return { sized, notBefore };
  }

  submit(lease: HostLease): void {
    this.#state = { name: 'submitted', sized: this.in('waiting').sized, lease };
  }

  watch(): Promise<Order> {
    const submitted = this.in('submitted');
    return new Promise((answer) => (this.#state = { ...submitted, name: 'watched', answer }));
  }

  /** An attempt that is cut short has had less than the pipeline would give it, so the rules treat it as reduced. */
  stop(): void {
    const state = this.in('submitted', 'watched');
    const reduced = true;
    this.#state = { ...state, sized: { ...state.sized, size: { ...state.sized.size, reduced } } };
    if (state.name === 'watched') state.answer({ action: 'stop', reduced });
  }

  endWatch(): void {
    if (this.#state.name === 'watched') this.#state.answer({ action: 'done' });
  }

  end(): void {
    this.endWatch();
    this.#state = { name: 'deciding' };
  }

  /** Applies the rules to the policy's decision, and notes what they mean for the next attempt. */
  decide(policy: Decision, { failure, size, cause, exitCode }: Failed): Decision {
    if (failure.forced) return overrule(policy, failure, size.reduced);
    if (failure.refusedInArray || (cause === 'submit-error' && size.raised)) {
      this.fallBackFromRefusal();
      return {
        ...policy,
        action: 'retry',
        reason: "it asked for other than the pipeline's request",
      };
    }
    // A plugin that retries for more of something would do so for ever where it cannot give more.
    const short = shortOf(cause);
    const isFutile =
      !size.reduced && policy.action === 'retry' && short && this.#cannotRaise(short);
    const chosen: Decision = isFutile
      ? { action: 'finish', reason: `its ${short} cannot be raised` }
      : policy;
    if (this.#standing !== 'refused') {
      const isDisproved = size.reduced && exitCode === 0;
      this.#standing =
        chosen.action !== 'retry' ? 'given-up' : isDisproved ? 'disproved' : 'policy';
    }
    // The request grows only as it would have without allot.
    if (!size.reduced && failure.request) this.#request = failure.request;
    return overrule(chosen, failure, size.reduced);
  }

  #cannotRaise(field: Field): boolean {
    return this.#standing === 'refused' || this.#request.notChanged?.[field] !== undefined;
  }

  retry(failures: readonly Failure[]): void {
    this.#failures = failures;
    this.#state = { name: 'sizing' };
  }
}
