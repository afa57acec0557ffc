import { resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { isPlugin, type Plugin } from '../plugin/define.ts';
import { AllotError, invalid, messageOf } from '../model/errors.ts';
import { suggest } from '../lib/suggest.ts';
import { BUNDLED_PLUGINS, importDefault, loaderIn } from './modules.ts';

/** Makes a plugin from a bundled name, or a path or package that is resolved from `folder`. */
export async function loadPlugin(name: string, options: unknown, folder: string): Promise<Plugin> {
  const exported = BUNDLED_PLUGINS.includes(name)
    ? ((await import(`allot/plugins/${name}`)) as { default: unknown }).default
    : await importOther(name, folder);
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

async function importOther(name: string, folder: string): Promise<unknown> {
  const loader = await loaderIn(folder);
  const isFile = /^[./]|\.[cm]?[jt]s$/.test(name);
  const url = loader.esmResolve(isFile ? resolve(folder, name) : name, { try: true });
  if (url?.startsWith('file:')) return importDefault(loader, fileURLToPath(url), name);
  const problem = isFile
    ? `there is no plugin file ${resolve(folder, name)}.`
    : `there is no bundled plugin or installed package "${name}". ${suggest(name, BUNDLED_PLUGINS)}`;
  throw new AllotError('unknown-plugin', problem);
}
