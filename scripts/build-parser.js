// Generates the parser of Nextflow configs, so that the package needs no parser generator to run.
import { readFileSync, writeFileSync } from 'node:fs';
import peggy from 'peggy';

const grammarSource = 'plugins/nextflow/groovy/grammar.peggy';
const parser = peggy.generate(readFileSync(grammarSource, 'utf8'), {
  grammarSource,
  output: 'source',
  format: 'es',
});
writeFileSync('plugins/nextflow/groovy/parser.generated.ts', `// @ts-nocheck\n${parser}`);
