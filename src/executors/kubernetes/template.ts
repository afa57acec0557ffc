// The part of a pod that options give, before allot adds the attempt's own.
import type { V1PodTemplateSpec } from '@kubernetes/client-node';
import { defined } from '../../lib/plain.ts';
import { isMap } from '../../model/schema.ts';
import { CONTAINER } from './objects.ts';
import type { JobOptions } from './options.ts';

/** The keys by which two items of a list are the same one, as in Kubernetes' strategic merge. */
const KEYS = ['mountPath', 'name'];

/** Maps are merged, and `null` deletes a key. Lists of maps are merged by name, or else joined. Other lists are replaced. */
export function merged<Value>(base: Value, patch: unknown): Value {
  if (patch === undefined) return base;
  if (Array.isArray(base) && Array.isArray(patch) && patch.every(isMap)) {
    const items: unknown[] = [...base];
    for (const item of patch) {
      const key = KEYS.find((one) => one in item);
      const at = key ? items.findIndex((other) => isMap(other) && other[key] === item[key]) : -1;
      if (at < 0) items.push(item);
      // A variable has a `value` or a `valueFrom`, and never both.
      else items[at] = 'value' in item || 'valueFrom' in item ? item : merged(items[at], item);
    }
    return items as Value;
  }
  if (!isMap(patch)) return (patch ?? undefined) as Value;
  const map: Record<string, unknown> = isMap(base) ? { ...base } : {};
  for (const key in patch) map[key] = merged(map[key], patch[key]);
  return defined(map) as Value;
}

/** The executor's options, under an attempt's. */
export function templateFor(config: JobOptions, own: JobOptions): V1PodTemplateSpec {
  const byPath = new Map([...config.volumes, ...own.volumes].map((one) => [one.mountPath, one]));
  const volumes = [...byPath.values()].map(({ mountPath, subPath, readOnly, ...source }, at) => {
    const volume = { name: `volume-${at}`, ...source };
    return { volume, mount: defined({ name: volume.name, mountPath, subPath, readOnly }) };
  });
  const some = <Item>(items: Item[]): Item[] | undefined => (items.length > 0 ? items : undefined);
  const spec = defined({
    serviceAccountName: own.serviceAccount ?? config.serviceAccount,
    tolerations: some([...config.tolerations, ...own.tolerations]),
    volumes: some(volumes.map(({ volume }) => volume)),
    containers: [
      defined({ name: CONTAINER, volumeMounts: some(volumes.map(({ mount }) => mount)) }),
    ],
  });
  return merged(merged<V1PodTemplateSpec>({ spec }, config.pod), own.pod);
}
