// A run's Jobs in one namespace. Three watches serve them all, however many there are.
import type { CoreV1Event, KubernetesObject, V1Job, V1Pod } from '@kubernetes/client-node';
import type { ExecutorContext } from '../define.ts';
import type { Api } from './api.ts';
import { JobView } from './job-view.ts';
import { attemptIdIn, LABELS, nameFor, stateOf } from './objects.ts';
import { watch } from './watch.ts';

type Kind = 'jobs' | 'pods' | 'secrets' | 'events';

export class Namespace {
  readonly name: string;
  readonly api: Api;
  /** By the attempt's id. */
  readonly #views = new Map<string, JobView>();
  #lastProgress = 0;

  constructor(api: Api, name: string) {
    this.api = api;
    this.name = name;
  }

  pathOf(kind: Kind, name?: string): string {
    const group = kind === 'jobs' ? '/apis/batch/v1' : '/api/v1';
    return `${group}/namespaces/${this.name}/${kind}${name ? `/${name}` : ''}`;
  }

  async watch({ runId, warn }: ExecutorContext, signal: AbortSignal): Promise<void> {
    const watchOwn = <Item extends KubernetesObject>(
      kind: Kind,
      see: (view: JobView, item: Item, isGone: boolean) => void,
    ): Promise<void> => {
      const idOf = (item: Item): string => attemptIdIn(item.metadata!.name);
      const onChange = (item: Item, isGone = false): void => {
        const view = this.#views.get(idOf(item));
        if (view) see(view, item, isGone);
      };
      const onList = (items: Item[]): void => {
        for (const item of items) onChange(item);
        const listed = new Set(items.map(idOf));
        for (const [id, view] of this.#views) if (!listed.has(id)) view.setStale(true);
      };
      const path = `${this.pathOf(kind)}?labelSelector=${LABELS.run}%3D${runId}`;
      return watch(this.api, { path, signal, warn, onList, onChange });
    };
    const onEvent = (event: CoreV1Event, isGone = false): void => {
      if (!isGone) this.#views.get(attemptIdIn(event.involvedObject.name))?.seeWarning(event);
    };
    await Promise.all([
      watchOwn<V1Job>('jobs', (view, job, isGone) => view.seeJob(job, isGone)),
      watchOwn<V1Pod>('pods', (view, pod, isGone) => view.seePod(pod, isGone)),
      watch<CoreV1Event>(this.api, {
        path: `${this.pathOf('events')}?fieldSelector=type%3DWarning`,
        signal,
        warn,
        onList: (events) => events.forEach((event) => onEvent(event)),
        onChange: onEvent,
      }),
    ]);
  }

  /** Keeps a view of an attempt's Job up to date while `work` goes on. */
  async viewing<Result>(id: string, work: (view: JobView) => Promise<Result>): Promise<Result> {
    const view = new JobView();
    this.#views.set(id, view);
    try {
      return await work(view);
    } finally {
      this.#views.delete(id);
      if (stateOf(view.pod).terminated) this.#lastProgress = Date.now();
    }
  }

  /** For how long none of the run's commands has run here, at most since a given time. */
  idleSince(time: number): number {
    for (const { pod } of this.#views.values()) if (stateOf(pod).running) return 0;
    return Date.now() - Math.max(time, this.#lastProgress);
  }

  findJob(id: string): Promise<V1Job | undefined> {
    return this.api.find(this.pathOf('jobs', nameFor(id)));
  }

  /** Asks the server, for a view that has seen its Job. The pods come second, so that they are no older. */
  async refresh(id: string, view: JobView): Promise<void> {
    view.setStale(false);
    const job = await this.findJob(id);
    const { pod } = view;
    const path = `${this.pathOf('pods')}?labelSelector=${LABELS.attempt}%3D${id}`;
    const { items } = await this.api.call<{ items: V1Pod[] }>(path);
    view.seeJob(job ?? view.job!, !job);
    if (pod && !items.some(({ metadata }) => metadata!.uid === pod.metadata!.uid))
      view.seePod(pod, true);
    for (const one of items) view.seePod(one);
  }

  /** In the foreground, a Job stays until its pod has gone. */
  async remove(
    kind: 'jobs' | 'secrets',
    id: string,
    propagationPolicy: 'Foreground' | 'Background' = 'Background',
  ): Promise<void> {
    await this.api.find(this.pathOf(kind, nameFor(id)), {
      method: 'DELETE',
      body: { propagationPolicy },
    });
  }
}
