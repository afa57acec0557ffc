// The life of an attempt's Job, from its creation or adoption to its deletion.
import type { Lease } from '../../host/lease.ts';
import type { Attempt } from '../../model/attempt.ts';
import { messageOf } from '../../model/errors.ts';
import type { Outcome } from '../../model/outcome.ts';
import type { AttemptContext, ExecutorContext } from '../define.ts';
import { outputIn } from '../output.ts';
import { makePrivateFolder } from '../private-files.ts';
import { lastWordsIn } from '../workdir.ts';
import { type Api, Refusal } from './api.ts';
import { unstarted } from './ending.ts';
import { Follower } from './follow.ts';
import type { JobView } from './job-view.ts';
import { barFor, type Manifests, manifestsFor, type Run } from './manifests.ts';
import { Namespace } from './namespace.ts';
import { isBar, nameFor } from './objects.ts';
import type { JobOptions } from './options.ts';
import { save, saved, saveOutcome } from './saved.ts';
import { refusedBy, Submitter } from './submitter.ts';

type Context = AttemptContext<JobOptions>;

interface Place {
  readonly namespace: Namespace;
  readonly submitter: Submitter;
}

export class Jobs {
  readonly #api: Api;
  readonly #run: Run;
  readonly #context: ExecutorContext;
  readonly #places = new Map<string, Promise<Place>>();
  readonly #watches: AbortController[] = [];

  constructor(api: Api, run: Run, context: ExecutorContext) {
    this.#api = api;
    this.#run = run;
    this.#context = context;
  }

  async start(attempt: Attempt, { signal }: Lease, context: Context): Promise<Outcome> {
    const { id } = attempt;
    let manifests: Manifests;
    let place: Place;
    try {
      manifests = manifestsFor(attempt, context, this.#run);
      place = await this.#placeOf(this.#namespaceFor(context));
    } catch (error) {
      return error instanceof Refusal ? refusedBy(error) : unstarted('invalid', messageOf(error));
    }
    const { namespace, submitter } = place;
    const destination = { server: this.#api.server, namespace: namespace.name };
    await save('destination', destination, attempt, context.workdir);
    return namespace.viewing(id, async (view) => {
      const refused = await submitter.submit({ ...manifests, ...context, id, view, signal });
      if (refused) return refused;
      context.onSubmitted(`${namespace.name}/${nameFor(id)}`);
      const outcome = await this.#follow(attempt, { namespace, view, signal }, context);
      await this.#remove(namespace, id, {
        job: !isBar(view.job),
        secret: Boolean(manifests.secret),
      });
      return withOutput(outcome, context.workdir);
    });
  }

  async adopt(attempt: Attempt, { signal }: Lease, context: Context): Promise<Outcome | undefined> {
    const { id } = attempt;
    const { workdir, nativeId, options } = context;
    const { server = this.#api.server, namespace: asked = nativeId?.split('/')[0] } =
      saved('destination', attempt, workdir) ?? {};
    const { namespace, submitter } = await this.#placeOf(asked ?? this.#namespaceFor(context));
    const isElsewhere = server !== this.#api.server;
    const collect = async (view: JobView): Promise<Outcome | undefined> => {
      const job =
        nativeId || isElsewhere
          ? await namespace.findJob(id)
          : await submitter.findOrBar(id, barFor(attempt, options, this.#run), workdir);
      // Not even a cancel may take it for ended, since it may be running on the other cluster.
      if (!job && isElsewhere)
        throw new Error(
          `it was sent to ${server}, but the kubeconfig now names ${this.#api.server}`,
        );
      // It may have run to its end, and been deleted by a rule of the cluster's.
      if (!job && nativeId && !signal.aborted) throw new Error(`${server} has no Job ${nativeId}`);
      if (!job) return undefined;
      makePrivateFolder(workdir);
      view.seeJob(job);
      view.setStale(true);
      return this.#follow(attempt, { namespace, view, signal }, context);
    };
    const outcome = saved('outcome', attempt, workdir) ?? (await namespace.viewing(id, collect));
    await this.#remove(namespace, id, { job: outcome !== undefined, secret: true });
    return outcome && withOutput(outcome, workdir);
  }

  close(): void {
    for (const watches of this.#watches) watches.abort();
    this.#api.close();
  }

  async #follow(
    attempt: Attempt,
    where: { namespace: Namespace; view: JobView; signal: AbortSignal },
    context: Context,
  ): Promise<Outcome> {
    const followed = {
      ...context,
      ...where,
      attempt,
      settings: this.#run.settings,
      warn: this.#context.warn,
    };
    const nativeId = `${where.namespace.name}/${nameFor(attempt.id)}`;
    const outcome = { ...(await new Follower(followed).outcome()), nativeId };
    await saveOutcome(outcome, attempt, context.workdir);
    return outcome;
  }

  /** An outcome stands though its Job could not be deleted. */
  async #remove(
    namespace: Namespace,
    id: string,
    { job, secret }: { job: boolean; secret: boolean },
  ): Promise<void> {
    await Promise.all(
      [job && namespace.remove('jobs', id), secret && namespace.remove('secrets', id)].filter(
        (one) => one !== false,
      ),
    ).catch((error: unknown) =>
      this.#context.warn(`a finished Job or its Secret stays: ${messageOf(error)}`),
    );
  }

  #namespaceFor({ options }: Context): string {
    return options.namespace ?? this.#run.settings.namespace ?? this.#api.namespace;
  }

  #placeOf(name: string): Promise<Place> {
    if (!this.#places.has(name)) this.#places.set(name, this.#open(name));
    return this.#places.get(name)!;
  }

  async #open(name: string): Promise<Place> {
    const [namespace, watches] = [new Namespace(this.#api, name), new AbortController()];
    this.#watches.push(watches);
    try {
      await namespace.watch(this.#context, watches.signal);
    } catch (error) {
      watches.abort();
      this.#places.delete(name);
      throw error;
    }
    return { namespace, submitter: new Submitter(namespace, this.#run.settings.queueTimeout) };
  }
}

/** Adds what a command that failed has printed. */
function withOutput(outcome: Outcome, workdir: string): Outcome {
  const { exitCode, cause, message } = outcome;
  if (!exitCode && !cause) return { ...outcome, workdir };
  const said = [lastWordsIn(workdir), message].filter(Boolean).join('\n');
  return {
    ...outcome,
    workdir,
    message: said || undefined,
    output: cause ? undefined : outputIn(workdir),
  };
}
