import type { Plugin } from '../plugin/define.ts';
import { entriesIn, isPlugin, toPlugins } from '../plugin/install.ts';
import { AllotError, invalid, messageOf } from '../model/errors.ts';
import { secretsInJson } from '../model/secret-rules.ts';
import { hideSecrets } from '../model/secrets.ts';
import { BUNDLED_PLUGINS, PLUGINS } from './bundled.ts';
import { importModule } from './modules.ts';

/** Makes a plugin, or those of a preset, from a bundled name, or a path or package that is resolved from `folder`. */
export async function loadPlugins(
  name: string,
  options: unknown,
  folder: string,
): Promise<Plugin[]> {
  // `definePlugin` does this too, but the module may be a plain function, or use another copy of allot.
  hideSecrets(secretsInJson(options));
  const exported = BUNDLED_PLUGINS.includes(name)
    ? (await PLUGINS[name]!()).default
    : await importModule(name, folder, 'plugin', BUNDLED_PLUGINS);
  if ((isPlugin(exported) || Array.isArray(exported)) && options !== undefined)
    throw invalid('takes no options.', { plugin: name });

  try {
    const made: unknown = typeof exported === 'function' ? exported(options) : exported;
    if (made && entriesIn(made).every(([entry]) => isPlugin(entry))) return toPlugins(made);
  } catch (error) {
    if (error instanceof AllotError) throw error;
    throw invalid(messageOf(error), { plugin: name });
  }
  throw invalid('must have a plugin as its default export: export default definePlugin({ … }).', {
    file: name,
  });
}
