// Runs CodeNarc on the Nextflow plugin. It needs Java and Maven, so `npm run lint` leaves it out.
import { spawnSync } from 'node:child_process';
import { join } from 'node:path';
import { resolveArtifact } from './maven.js';

const jars = join(resolveArtifact('org.codenarc:CodeNarc:3.7.0-groovy-4.0'), 'lib/*');
const { status } = spawnSync(
  'java',
  [
    '-XX:TieredStopAtLevel=1',
    '-cp',
    jars,
    'org.codenarc.CodeNarc',
    '-basedir=integrations/nextflow',
    '-includes=**/src/*.groovy,**/loader/*.groovy',
    '-rulesetfiles=file:integrations/nextflow/codenarc.ruleset',
    '-report=text:stdout',
    '-failOnError=true',
    ...[1, 2, 3].map((priority) => `-maxPriority${priority}Violations=0`),
  ],
  { stdio: 'inherit' },
);
process.exitCode = status ?? 1;
