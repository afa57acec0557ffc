// What a plugin says that it needs of its host: a version of allot, and a place in the list.
import { VERSION } from '../lib/version.ts';
import { invalid } from '../model/errors.ts';
import { asList } from '../model/terms.ts';
import type { Plugin } from './define.ts';
import { stageOf } from './hooks.ts';

export async function checkVersion({ name: plugin, allot: range }: Plugin): Promise<void> {
  // Few plugins state a range, so only those pay for loading this.
  const { default: Range } = await import('semver/classes/range.js');
  let isMet: boolean;
  try {
    isMet = new Range(range!, { includePrerelease: true }).test(VERSION);
  } catch {
    throw invalid(`allot must be a range of versions, such as "^${VERSION}", not "${range}".`, {
      plugin,
    });
  }
  if (isMet) return;
  throw invalid(
    `needs allot ${range}, but this is allot ${VERSION}. Install an allot in that range, or another version of the plugin.`,
    { plugin },
  );
}

export function checkOrder(plugins: readonly Plugin[]): void {
  const inOrder = plugins.toSorted((a, b) => stageOf(a.enforce) - stageOf(b.enforce));
  for (const [at, { name, after, enforce }] of inOrder.entries()) {
    if (after === undefined) continue;
    const earlier = asList(after);
    if (!earlier.every((one) => typeof one === 'string'))
      throw invalid('after must be the name of a plugin, or a list of names.', { plugin: name });
    const late = inOrder.slice(at + 1).find((other) => earlier.includes(other.name));
    if (!late) continue;
    const fix =
      late.enforce === enforce
        ? `Move it after ${late.name} in the list of plugins.`
        : `No order of the list mends that, since their "enforce" puts ${late.name} later.`;
    throw invalid(`must come after ${late.name}. ${fix}`, { plugin: name });
  }
}
