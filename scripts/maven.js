// Java programs that the checks need, from Maven Central. They are kept under build/.
import { spawnSync } from 'node:child_process';
import { existsSync, mkdirSync, mkdtempSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';

const BUILD = fileURLToPath(new URL('../build', import.meta.url));

/** The oldest Nextflow that allot supports, and the only one of which Central has every part. */
const NEXTFLOW = 'io.nextflow:nextflow:24.10.0';

/** Nextflow's own launcher opens these packages too. */
const OPENED =
  'java.lang java.io java.nio java.net java.util java.util.concurrent.locks java.util.concurrent.atomic java.nio.file.spi sun.nio.ch sun.nio.fs java.util.regex';

/** A folder with an artifact's jars in `lib`, and any `scripts`. If Maven cannot get them, the error has `unserved`. */
export function resolveArtifact(coordinates, scripts = {}) {
  const [groupId, artifactId, version] = coordinates.split(':');
  const folder = join(BUILD, `${artifactId}-${version}`);
  if (existsSync(folder)) return folder;

  mkdirSync(BUILD, { recursive: true });
  const draft = mkdtempSync(`${folder}-`);
  const xml = (fields) =>
    Object.entries(fields).reduce((text, [tag, value]) => `${text}<${tag}>${value}</${tag}>`, '');
  const dependencies = xml({ dependency: xml({ groupId, artifactId, version }) });
  const project = { modelVersion: '4.0.0', groupId: 'allot', artifactId: 'tools', version: 1 };
  try {
    writeFileSync(join(draft, 'pom.xml'), xml({ project: xml({ ...project, dependencies }) }));
    const args = ['-q', '-B', 'dependency:copy-dependencies', '-DoutputDirectory=lib'];
    const { error, status, stdout } = spawnSync('mvn', args, { cwd: draft, encoding: 'utf8' });
    if (error)
      throw new Error(`Install Maven and Java 17 to get ${coordinates}.`, { cause: error });
    if (status !== 0)
      throw Object.assign(new Error(`Maven could not get ${coordinates}:\n${stdout}`), {
        unserved: true,
      });
    for (const [name, text] of Object.entries(scripts))
      writeFileSync(join(draft, name), text, { mode: 0o755 });
    renameSync(draft, folder);
  } catch (error) {
    // Another process may have got there first.
    if (!existsSync(folder)) throw error;
  } finally {
    rmSync(draft, { recursive: true, force: true });
  }
  return folder;
}

/** The path of a `nextflow` that runs the release on Maven Central. */
export function centralNextflow() {
  const opens = OPENED.split(' ').map((name) => `--add-opens=java.base/${name}=ALL-UNNAMED`);
  const nextflow = `#!/bin/sh
exec java -XX:TieredStopAtLevel=1 -XX:+UseSerialGC -Dfile.encoding=UTF-8 ${opens.join(' ')} $NXF_OPTS \\
  -cp "$(dirname "$(readlink -f "$0")")/lib/*" nextflow.cli.Launcher "$@"
`;
  return join(resolveArtifact(NEXTFLOW, { nextflow }), 'nextflow');
}
