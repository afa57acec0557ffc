// Keeps up with one kind of object: a list, and then a watch from that list's version.
import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';
import type { KubernetesObject, V1ListMeta, V1Status } from '@kubernetes/client-node';
import { messageOf } from '../../model/errors.ts';
import { type Api, pauses, Refusal } from './api.ts';

export interface Watcher<Item> {
  /** With a query. */
  readonly path: string;
  readonly signal: AbortSignal;
  readonly warn: (message: string) => void;
  /** All that there are now. Changes since the last that was told may have been missed. */
  readonly onList: (items: Item[]) => void;
  readonly onChange: (item: Item, isGone: boolean) => void;
}

/** Resolves after the first list, and goes on until the signal fires. */
export async function watch<Item extends KubernetesObject>(
  api: Api,
  watcher: Watcher<Item>,
): Promise<void> {
  const { path, signal, warn, onList, onChange } = watcher;
  let version: string | undefined;
  let waits = pauses();

  async function list(): Promise<void> {
    const { metadata, items } = await api.call<{ metadata: V1ListMeta; items: Item[] }>(path, {
      signal,
    });
    version = metadata.resourceVersion;
    onList(items);
  }

  async function listen(): Promise<void> {
    const query = `watch=true&allowWatchBookmarks=true&timeoutSeconds=300&resourceVersion=${version}`;
    const input = await api.stream(`${path}&${query}`, signal);
    try {
      for await (const line of createInterface({ input })) {
        const { type, object } = JSON.parse(line) as { type: string; object: Item };
        if (type === 'ERROR') throw new Refusal(object as V1Status);
        version = object.metadata!.resourceVersion;
        waits = pauses();
        if (type !== 'BOOKMARK') onChange(object, type === 'DELETED');
      }
    } finally {
      input.destroy();
    }
  }

  async function keepUp(): Promise<void> {
    while (!signal.aborted) {
      try {
        if (version === undefined) await list();
        await listen();
      } catch (error) {
        // Above all 410: the server no longer has the changes since that version.
        if (error instanceof Refusal) version = undefined;
        if (error instanceof Refusal && error.isForLackOfRights)
          warn(`waiting for Kubernetes, which says: ${messageOf(error)}`);
      }
      await sleep(waits.next().value, undefined, { signal }).catch(() => {});
    }
  }

  await list();
  // A role that lacks `watch` is better refused now than waited for.
  (await api.stream(`${path}&watch=true&resourceVersion=${version}`, signal)).destroy();
  void keepUp();
}
