// Idioms of nf-core's modules and of other public pipelines, each with stand-ins for its tools.
//
// Every one is a process that takes `meta` and `reads`. What its `script` prints is its result, unless it
// has a `block` of its own, which writes `result`. `before` is Groovy ahead of the script, and `config`
// goes under its name. One with `kept` must have those fields as the pipeline asks, after `a` is lowered.

/** Prints 100 records, or dies after 40 if it needs more MB than it has. `$1` is how it dies. */
export const TOOL = `#!/bin/bash
how=$1 needs=$2 has=\${3:-$LIMIT_MB}
seq 40
if [ "$needs" -gt "$has" ]; then
  case $how in
    heap) echo 'Exception in thread "main" java.lang.OutOfMemoryError: Java heap space' >&2; exit 1 ;;
    counted) echo 'oom_kill 1' > "$ALLOT_KILL_COUNT" ;;
    noticed) echo 'slurmstepd: error: Detected 1 oom_kill event in StepId=7.batch.' >&2 ;;
  esac
  kill -9 $$
fi
seq 41 100
`;

/** Gives each task a count of kills of its own, and tells `tool` of its limit, as a cgroup would. */
export const STAND_IN_CGROUP =
  'beforeScript = { "export LIMIT_MB=${task.memory?.mega ?: 2048} ALLOT_KILL_COUNT=\\"\\$PWD/.kills\\"; echo oom_kill 0 > .kills" }';

const HEAP = '${(task.memory.mega * 0.8).intValue()}';
const RETRIES = "errorStrategy 'retry'; maxRetries 2";
const ON_KILL =
  "errorStrategy { task.exitStatus in (130..145) ? 'retry' : 'finish' }; maxRetries 1";
const DIES = 'tool killed 3000 > /dev/null';
const WRITES = '> ${meta.id}.result';

export const IDIOMS = {
  // A tool runs out, and the script exits 0.
  HEAP_IN_PIPE: { script: `tool heap 3000 ${HEAP} | sort` },
  KILL_IN_PIPE: { script: 'tool counted 3000 | sort' },
  NOTICE_IN_SUBSTITUTION: { script: 'echo records=\\$(tool noticed 3000 | wc -l)' },
  PROCESS_SUBSTITUTION: { script: 'paste <(tool counted 3000) <(seq 100)' },
  OR_TRUE: { script: `tool heap 3000 ${HEAP} || true` },
  IN_BACKGROUND: { script: 'tool counted 3000 > part & wait; cat part' },
  PIPE_AS_CONDITION: { script: 'if yes | head -1 > /dev/null; then tool counted 3000 | tac; fi' },
  ERRORS_TO_LOG: { script: `tool heap 3000 ${HEAP} 2> \${meta.id}.messages | sort` },
  ERRORS_DISCARDED: { script: `tool heap 3000 ${HEAP} 2> /dev/null | sort`, kept: ['memory'] },
  HEAP_IN_A_VARIABLE: {
    script: `heap=${HEAP}\nlog=messages\ntool heap 3000 \\$heap 2> \\$log | sort`,
    kept: ['memory'],
  },
  LONG_LOG: { script: `tool heap 3000 ${HEAP} | sort; seq 5000 >&2` },
  SCRATCH: { directives: 'scratch true', script: 'tool counted 3000 | sort' },
  STORED: {
    directives: 'storeDir "${projectDir}/store"',
    script: `tool heap 3000 ${HEAP} | sort`,
    kept: ['memory', 'cpus'],
  },
  THREADS_SHARE_MEMORY: { script: 'tool counted ${task.cpus * 1500} | sort' },
  PIPEFAIL: { config: "shell = ['bash', '-euo', 'pipefail']", script: 'tool killed 3000 | sort' },

  // The script reads how earlier attempts went.
  ROUGH_ON_RETRY: {
    directives: RETRIES,
    before: "def method = task.attempt > 1 ? 'rough' : 'exact'",
    script: `${DIES}; echo \${method}`,
  },
  ARGS_BY_ATTEMPT: {
    directives: ON_KILL,
    config: "ext.args = { task.attempt > 1 ? '--downsample' : '--exact' }",
    script: `${DIES}; echo \${task.ext.args}`,
  },
  SEED_BY_ATTEMPT: {
    directives: `memory { 4.GB * task.attempt }; ${ON_KILL}`,
    script: 'tool killed 5000; echo seed=${task.attempt} after=${task.exitStatus}',
  },
  AFTER_EXIT: {
    directives: RETRIES,
    script: `${DIES}; echo \${task.exitStatus} \${task.previousTrace?.exit} \${task.previousException != null} \${task.errorCount}`,
  },
  OWN_SECOND_TRY: {
    directives: RETRIES,
    script: `${DIES}; [ \${task.attempt} -gt 1 ] || exit 3; echo \${task.attempt} \${task.previousTrace?.exit}`,
  },
  RETRY_THEN_IGNORE: {
    directives: "errorStrategy { task.attempt > 1 ? 'ignore' : 'retry' }",
    script: `${DIES}; [ \${task.attempt} -gt 1 ]; echo kept`,
  },

  // The script branches on its size, or computes from it.
  METHOD_BY_MEMORY: {
    script: "echo ${task.memory < 6.GB ? '--low-memory' : task.memory > 10.GB ? '--preload' : ''}",
    kept: ['memory'],
  },
  KMER_BY_MEMORY: { script: 'echo k=${task.memory > 5.GB ? 31 : 21}', kept: ['memory'] },
  PROGRAM_BY_CPUS: { script: "echo ${task.cpus > 1 ? 'pigz' : 'gzip'}", kept: ['cpus'] },
  CPUS_MINUS_ONE: { script: 'seq ${task.cpus - 1} | head -1', kept: ['cpus'] },
  HALF_THE_CPUS: {
    script: '[ ${task.cpus / 2} -ge 1 ] && echo ran || echo skipped',
    kept: ['cpus'],
  },
  GIGA_MINUS_ONE: { script: 'seq ${task.memory.toGiga() - 1} | head -1', kept: ['memory'] },
  SIZE_AS_TEXT: {
    script: "seq ${task.memory.toString().replaceAll(/[^0-9]/, '')} ${task.memory.giga} | wc -l",
  },
  TEST_IN_BASH: {
    script: 'if [ ${task.cpus} -eq 4 ]; then echo pigz; else echo gzip; fi',
    kept: ['cpus'],
  },
  TEST_OF_A_VARIABLE: {
    script: 'gb=${task.memory.giga}\nhas=\\$gb\n[[ \\$has -eq 8 ]] && echo whole || echo tiled',
    kept: ['memory'],
  },
  MINUS_ONE_IN_BASH: { script: 'seq \\$((${task.cpus} - 1)) | head -1', kept: ['cpus'] },
  REFUSES_LITTLE: {
    before: "if (task.memory < 3.GB) { error 'It needs 3 GB' }",
    script: 'echo ran',
    kept: ['memory'],
  },
  GPU_IF_GIVEN: { script: "echo ${task.accelerator ? '--gpu' : '--cpu'}" },
  ARGS_BY_MEMORY: {
    config: "ext.args = { task.memory > 4.GB ? '--full' : '--sketch' }",
    script: 'echo ${task.ext.args}',
    kept: ['memory'],
  },
  SHELL_BLOCK: {
    block: `shell:\n'''\necho !{task.cpus > 2 ? "parallel" : "serial"} > !{meta.id}.result\n'''`,
    kept: ['cpus'],
  },
  TEMPLATE: {
    block: "script:\ntemplate 'choose.sh'",
    files: { 'templates/choose.sh': `echo \${task.memory.giga > 4 ? 'whole' : 'tiled'} ${WRITES}` },
    kept: ['memory'],
  },

  // The script sets things.
  SETS_MEMORY: {
    before: 'def threads = task.cpus\ntask.memory = 5.GB',
    script: 'echo ${task.memory} \\$LIMIT_MB',
    kept: ['memory', 'cpus'],
  },
  LATE_VARIABLE: {
    directives: 'memory { large ? 8.GB : 1.GB }',
    before: 'def threads = task.cpus\nlarge = true',
    script: 'tool killed 3000',
  },
  RENAMES_INPUT: {
    before: "meta = meta + [id: meta.id + '_x']",
    script: `tool heap 3000 ${HEAP}; echo \${meta.id}`,
  },
  CHANGES_IN_PLACE: {
    before: "task.ext.args = (task.ext.args ?: '') + ' --more'",
    script: `tool heap 3000 ${HEAP}; echo \${task.ext.args}`,
    kept: ['memory', 'cpus'],
  },
  CPUS_FROM_MEMORY: { directives: 'cpus { task.memory.giga }', script: 'tool counted 3000 | sort' },
};

/** These need Nextflow 26.04, and go in a module of their own. */
export const TYPED = `nextflow.enable.types = true

record Sample {
    id: String
    reads: Path
}

process TYPED_RECORD {
    tag "\${sample.id}"
    publishDir 'out/TYPED_RECORD', mode: 'copy'
    errorStrategy 'retry'

    input:
    sample: Sample

    output:
    record(id: sample.id, reads: file('*.result'))

    script:
    """
    { cat \${sample.reads}; tool heap 3000 ${HEAP} | sort; echo \${task.attempt}; } > \${sample.id}.result
    """
}

process TYPED_FIELDS {
    tag "\${id}"
    publishDir 'out/TYPED_FIELDS', mode: 'copy'

    input:
    record(id: String, reads: Path)

    output:
    file('*.chosen')

    script:
    """
    { cat \${reads}; tool counted 3000 | sort; echo \${task.cpus > 1 ? 'pigz' : 'gzip'}; } > \${id}.chosen
    """
}
`;

export const SLURM_IDIOMS = {
  HEAP_IN_PIPE: IDIOMS.HEAP_IN_PIPE,
  IN_AN_ARRAY: { directives: 'array 3', script: 'tool counted 3000 | sort; echo ${task.attempt}' },
  QUEUE_BY_MEMORY: {
    directives: "time 4.h; queue { task.memory > 3.GB ? 'long' : 'main' }",
    script: 'echo \\$SLURM_JOB_PARTITION',
    kept: ['memory'],
  },
  MEMORY_PER_CPU: {
    directives: "clusterOptions '--mem-per-cpu=2G'",
    config: 'memory = null',
    script: 'echo \\$SLURM_MEM_PER_CPU \\$SLURM_CPUS_ON_NODE',
    kept: ['memory', 'cpus'],
  },
};

/**
 * The files of a pipeline in which each idiom reads the samples, or the results of one that comes before it.
 * `typed` is the path of a file with `TYPED`.
 */
export function pipelineOf(idioms, random, { settings, typed }) {
  const names = [];
  for (const name of Object.keys(idioms)) names.splice(random.between(0, names.length), 0, name);
  const calls = names.map((name, at) => {
    const source =
      at > 0 && random.chance(0.5) ? `${random.pick(names.slice(0, at))}.out` : 'samples';
    return `${name}(${source}.map { meta, reads -> [[id: meta.id[0]], reads] })`;
  });
  if (typed)
    calls.push(
      'TYPED_FIELDS(TYPED_RECORD(samples.map { meta, reads -> record(id: meta.id, reads: reads) }))',
    );
  const selectors = names
    .filter((name) => idioms[name].config)
    .map((name) => `withName: ${name} { ${idioms[name].config} }`);
  return {
    ...Object.assign({}, ...names.map((name) => idioms[name].files)),
    ...Object.fromEntries(['a', 'b', 'c'].map((id) => [`samples/${id}.txt`, `${id}\n`])),
    'bin/tool': TOOL,
    'nextflow.config': `process {\n${[STAND_IN_CGROUP, ...selectors].join('\n')}\n}\n${settings}`,
    'main.nf': `${typed ? `include { TYPED_RECORD; TYPED_FIELDS } from '${typed}'` : ''}
${names.map((name) => processOf(name, idioms[name])).join('\n')}
workflow {
samples = channel.fromPath('samples/*.txt').map { reads -> [[id: reads.baseName], reads] }
${calls.join('\n')}
}
`,
  };
}

function processOf(name, { directives = '', before = '', script, block }) {
  return `process ${name} {
tag "\${meta.id}"
publishDir 'out/${name}', mode: 'copy'
${directives.replaceAll('; ', '\n')}

input:
tuple val(meta), path(reads, stageAs: 'reads')

output:
tuple val(meta), path("\${meta.id}.result")

${block ?? `script:\n${before}\n"""\nexec ${WRITES}\ncksum < reads\n${script}\n"""`}
}
`;
}
