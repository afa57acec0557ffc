// One of an engine's tasks, through all its attempts.
import type { HostLease } from '../../host/lease.ts';
import { defined } from '../../lib/plain.ts';
import type { Attempt, Decision } from '../../model/attempt.ts';
import { invalid } from '../../model/errors.ts';
import type { Failure } from '../../model/outcome.ts';
import type { Resources } from '../../model/resources.ts';
import type { TaskInput } from '../../model/task.ts';
import type { Order, PipelineFailure, PipelineRequest, Size } from './messages.ts';
import { maxResourcesOf, overrule } from './safety.ts';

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
  /** Some clouds can kill only the whole of a job array. */
  readonly isInArray: boolean;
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

export class EngineTask {
  readonly identity: TaskInput;
  #request: PipelineRequest;
  #failures: readonly Failure[];
  /** The policy's last verdict was not `retry`, so the next attempt gets the pipeline's request. */
  #hasGivenUp: boolean;
  #state: State = { name: 'sizing' };

  /** `failures` are those of a task that was lost, and that the engine tries again. */
  constructor(identity: TaskInput, request: PipelineRequest, failures?: readonly Failure[]) {
    this.identity = identity;
    this.#request = request;
    this.#failures = failures ?? [];
    this.#hasGivenUp = failures !== undefined;
  }

  get request(): PipelineRequest {
    return this.#request;
  }

  get failures(): readonly Failure[] {
    return this.#failures;
  }

  get hasGivenUp(): boolean {
    return this.#hasGivenUp;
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
    if (this.#hasGivenUp) return "the policy gave up, so this is the pipeline's request";
    return this.#request.reducible === false ? 'the engine cannot run it with less' : undefined;
  }

  /** Its state, which must be one of these. */
  in<Name extends State['name']>(...names: Name[]): Extract<State, { name: Name }> {
    if (names.includes(this.#state.name as Name)) return this.#state as never;
    throw invalid(`task "${this.identity.id}" ${OUT_OF_TURN[this.#state.name]}`);
  }

  setSize(sized: Sized, notBefore = 0): void {
    this.#state = { name: 'sized', sized, notBefore };
  }

  wait(): { sized: Sized; notBefore: number } {
    const { sized, notBefore } = this.in('sized');
    this.#state = { name: 'waiting', sized };
    return { sized, notBefore };
  }

  submit(lease: HostLease, isInArray: boolean): void {
    this.#state = { name: 'submitted', sized: this.in('waiting').sized, lease, isInArray };
  }

  watch(): Promise<Order> {
    const submitted = this.in('submitted');
    return new Promise((answer) => (this.#state = { ...submitted, name: 'watched', answer }));
  }

  /** An attempt that is cut short has had less than the pipeline would give it, so the rules treat it as reduced. */
  stop(): void {
    const state = this.in('submitted', 'watched');
    const reduced = !this.#hasGivenUp;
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
  decide(policy: Decision, failure: PipelineFailure, { reduced }: Size): Decision {
    if (!failure.forced) {
      this.#hasGivenUp = policy.action !== 'retry';
      // The request grows only as it would have without allot.
      if (!reduced && failure.request) this.#request = failure.request;
    }
    return overrule(policy, failure, reduced);
  }

  retry(failures: readonly Failure[]): void {
    this.#failures = failures;
    this.#state = { name: 'sizing' };
  }
}
