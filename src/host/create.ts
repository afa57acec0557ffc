import { toClusterState } from '../formats/cluster.ts';
import { frozen } from '../lib/plain.ts';
import { BoundedCache } from '../lib/cache.ts';
import { about, parse } from '../model/schema.ts';
import { maskSecrets } from '../model/secrets.ts';
import { Admission } from './admission.ts';
import { hostOf } from './facade.ts';
import { Hooks } from '../plugin/hooks.ts';
import type { Host } from './host.ts';
import { Lifecycle, randomId } from './lifecycle.ts';
import { Notices } from './notices.ts';
import { consoleWarn, type HostOptions, optionsSchema } from './options.ts';
import { install } from '../plugin/define.ts';
import { hostSite } from './site.ts';

const MOST_WARNINGS_REMEMBERED = 1000;

/** Sets the plugins up, in order, and tells them of the start. */
export async function createHost(given: HostOptions = {}): Promise<Host> {
  const options = parse(optionsSchema, given, about('options'));
  const { clock, causes, simulated, resumed, strict, hookTimeout, name } = options;
  const books = toClusterState(options.cluster);
  const site = hostSite(books, toClusterState(options.fleet ?? books));

  const warned = new BoundedCache<true>(MOST_WARNINGS_REMEMBERED);
  const tell = options.warn ?? consoleWarn;
  const warn = (message: string): void =>
    void warned.get(message, () => (tell(maskSecrets(message)), true));

  const deadline = { timeout: hookTimeout, clock };
  const hooks = new Hooks(deadline);
  const history = frozen(structuredClone(options.history));
  for (const plugin of options.plugins) {
    const context = {
      warn: (message: string): void => warn(`${plugin.name}: ${message}`),
      clock,
      history,
      simulated,
      resumed,
    };
    await install(plugin, hooks, Object.freeze(context), deadline);
  }

  const notices = new Notices(hooks, strict, warn);
  const run = { id: randomId(), ...(name && { name }), start: clock.now() };
  await notices.start(run);
  const admission = new Admission(books, options.strategy, clock, notices);
  return hostOf(
    new Lifecycle({ hooks, notices, admission, clock, causes, warn }),
    books,
    site,
    run,
  );
}
