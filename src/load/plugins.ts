import { isPlugin, type Plugin } from '../plugin/define.ts';
import { AllotError, invalid, messageOf } from '../model/errors.ts';
import { BUNDLED_PLUGINS, importModule } from './modules.ts';

/** Makes a plugin from a bundled name, or a path or package that is resolved from `folder`. */
export async function loadPlugin(name: string, options: unknown, folder: string): Promise<Plugin> {
  const exported = BUNDLED_PLUGINS.includes(name)
    ? ((await import(`allot/plugins/${name}`)) as { default: unknown }).default
    : await importModule(name, folder, 'plugin', BUNDLED_PLUGINS);
  if (isPlugin(exported) && options !== undefined)
    throw invalid('takes no options.', { plugin: name });

  try {
    const plugin: unknown = typeof exported === 'function' ? exported(options) : exported;
    if (isPlugin(plugin)) return plugin;
  } catch (error) {
    if (error instanceof AllotError) throw error;
    throw invalid(messageOf(error), { plugin: name });
  }
  throw invalid('must have a plugin as its default export: export default definePlugin({ … }).', {
    file: name,
  });
}
