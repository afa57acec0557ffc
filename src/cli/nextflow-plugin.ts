// Puts integrations/nextflow where the user's Nextflow looks for plugins.
import { spawnSync } from 'node:child_process';
import {
  chmodSync,
  cpSync,
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  writeFileSync,
} from 'node:fs';
import { homedir, tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { digest } from '../lib/digest.ts';
import { packageFile } from '../load/package-file.ts';
import { AllotError, invalid, messageOf } from '../model/errors.ts';
import { printLines } from './print.ts';

const ID = 'nf-allot';
const SOURCE = packageFile('integrations/nextflow');

/** Installs the plugin unless it is there, and gives the variables under which Nextflow loads it. */
export function installNextflowPlugin(): Record<string, string> {
  const { NXF_HOME, NXF_PLUGINS_DIR, NXF_PLUGINS_DEFAULT } = process.env;
  const home = NXF_HOME || join(homedir(), '.nextflow');
  const plugins = resolve(NXF_PLUGINS_DIR || join(home, 'plugins'));
  // Nextflow wants an exact version, and each change of the source needs a folder of its own.
  const version = `1.0.0-s${digest(sourceTexts()).slice(0, 10)}`;
  const folder = join(plugins, `${ID}-${version}`);
  try {
    if (!existsSync(folder)) install(plugins, folder, version);
  } catch (error) {
    if (error instanceof AllotError) throw error;
    throw invalid(
      `cannot install allot's plugin: ${messageOf(error)}. Set NXF_PLUGINS_DIR to a folder of your own.`,
    );
  }

  // `-plugins` and a config's `plugins` would each replace the pipeline's own.
  const own = process.env.ALLOT_OWN_PLUGINS_DEFAULT ?? NXF_PLUGINS_DEFAULT ?? '';
  return {
    // Where a launcher leaves this unset, Nextflow looks for plugins as in its own development.
    NXF_HOME: home,
    NXF_PLUGINS_DIR: plugins,
    NXF_PLUGINS_DEFAULT: `${ID}@${version}`,
    ALLOT_OWN_PLUGINS_DEFAULT: own,
  };
}

export function cannotRunNextflow(error: NodeJS.ErrnoException): AllotError {
  return invalid(
    error.code === 'ENOENT'
      ? 'there is no nextflow on the PATH. Install it, or load its module.'
      : `cannot run nextflow: ${error.message}.`,
  );
}

function sourceTexts(): string[] {
  return readdirSync(SOURCE, { recursive: true, encoding: 'utf8' })
    .filter((name) => /\.(groovy|nf)$/.test(name))
    .sort()
    .map((name) => readFileSync(join(SOURCE, name), 'utf8'));
}

/** The folder appears whole or not at all, so runs at once may each install it. */
function install(plugins: string, folder: string, version: string): void {
  mkdirSync(plugins, { recursive: true });
  const draft = mkdtempSync(join(plugins, `.${ID}-`));
  try {
    chmodSync(draft, 0o755);
    cpSync(join(SOURCE, 'src'), join(draft, 'src'), { recursive: true });
    const meta = join(draft, 'classes/META-INF');
    mkdirSync(meta, { recursive: true });
    writeFileSync(
      join(meta, 'MANIFEST.MF'),
      `Manifest-Version: 1.0\nPlugin-Id: ${ID}\nPlugin-Version: ${version}\nPlugin-Class: allot.loader.AllotPlugin\n`,
    );
    writeFileSync(join(meta, 'extensions.idx'), 'allot.loader.AllotFactory\n');
    compileLoader(join(draft, 'classes'));
    renameSync(draft, folder);
  } catch (error) {
    if (!existsSync(folder)) throw error;
  } finally {
    rmSync(draft, { recursive: true, force: true });
  }
}

/** Nextflow has a Groovy compiler inside it. It runs in an empty folder, away from the user's logs and configs. */
function compileLoader(classes: string): void {
  printLines(["allot: installing allot's plugin for Nextflow, once."], process.stderr);
  const cwd = mkdtempSync(join(tmpdir(), 'allot-nextflow-'));
  try {
    writeFileSync(join(cwd, 'empty.config'), '');
    const args = ['-C', 'empty.config', 'run', join(SOURCE, 'install.nf')];
    const env = {
      ...process.env,
      ALLOT_CLASSES: classes,
      NXF_PLUGINS_DEFAULT: 'false',
      NXF_WORK: join(cwd, 'work'),
      NXF_OFFLINE: 'true',
      TOWER_ACCESS_TOKEN: undefined,
      TOWER_WORKFLOW_ID: undefined,
      NXF_CLOUDCACHE_PATH: undefined,
    };
    const { error, stdout, stderr } = spawnSync('nextflow', args, { cwd, env, encoding: 'utf8' });
    if (error) throw cannotRunNextflow(error);
    if (!existsSync(join(classes, 'allot/loader/AllotPlugin.class'))) {
      throw invalid(
        `this Nextflow could not compile allot's plugin, which needs 24.10 or later. It said:\n${(stdout + stderr).trim()}`,
      );
    }
  } finally {
    rmSync(cwd, { recursive: true, force: true });
  }
}
