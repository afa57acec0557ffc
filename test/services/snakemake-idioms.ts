// Idioms of public Snakemake workflows, and workflows that a seed composes from them.
// Each makes out/NAME, which must not depend on what a policy did.
import { createRandom } from '../support/random.js';

const HEAP = 'Exception in thread "main" java.lang.OutOfMemoryError: Java heap space';

/** Stand-ins for tools. `jvm` needs a heap of 2,000 MB, and `sorter` a thread and a GB for each. */
const TOOLS = {
  'bin/jvm': `#!/bin/bash
[[ $1 =~ ^-Xmx([0-9]+)([mMgG])$ ]] || { echo "Invalid maximum heap size: $1" >&2; exit 1; }
heap=\${BASH_REMATCH[1]}; [[ \${BASH_REMATCH[2]} = [gG] ]] && heap=$((heap * 1024))
echo first; [ $heap -ge 2000 ] || { echo '${HEAP}' >&2; exit 1; }; echo last`,
  'bin/sorter': `#!/bin/sh\n[ "$1" -gt 0 ] && [ "\${2:-1}" -gt 0 ] && echo sorted; exit 0`,
};

/**
 * Parts of a shell rule, which has 3 threads, 4,096 MB and 60 minutes. A rule gets at most one that
 * reads each size, so that no part's protection hides another's fault.
 */
const PARTS = {
  threads: {
    'threads as a flag': { shell: 'sorter {threads}' },
    'threads less one': {
      params: 'extra=lambda wildcards, threads: threads - 1',
      shell: 'sorter {params.extra}',
    },
    'threads less one in bash': { shell: 'sorter $(({threads} - 1))' },
    'a method by threads': {
      params: 'method=lambda wildcards, threads: "parallel" if threads == 3 else "serial"',
      shell: 'echo {params.method}',
    },
    'a test of threads in bash': {
      shell: 'n={threads}; if [ $n -eq 3 ]; then echo pigz; else echo gzip; fi',
    },
    'a resource from threads': {
      resources: 'workers=lambda wildcards, threads: 2 * threads',
      shell: 'seq {resources.workers} | paste - - | wc -l | grep -cx {threads}',
    },
    'threads for numerical libraries': { shell: 'echo $OMP_NUM_THREADS | grep -cx {threads}' },
  },
  memory: {
    'a heap on the left of a pipe': {
      shell: '(set +o pipefail; jvm -Xmx{resources.mem_mb}m | cat)',
    },
    'an error that only a log has': { shell: '(jvm -Xmx{resources.mem_mib}m 2> {log} || true)' },
    'an error early in a long log': {
      shell: '(jvm -Xmx{resources.mem_mb}m 2> {log} || true); seq 200000 >> {log}',
    },
    'an error that is thrown away': {
      shell: 'heap=-Xmx{resources.mem_mb}m\necho $(jvm $heap 2> /dev/null)',
    },
    'a share of memory for the heap': {
      params: 'heap=lambda wildcards, resources: int(resources.mem_mb * 0.8)',
      shell: 'jvm -Xmx{params.heap}M',
    },
    'a heap in whole GB': {
      params: 'gb=lambda wildcards, resources: resources.mem_mb // 1024 - 1',
      shell: 'sorter 1 {params.gb}',
    },
    'a method by memory': {
      params:
        'index=lambda wildcards, resources: "dense" if 4000 < resources.mem_mb < 5000 else "sparse"',
      shell: 'echo {params.index}',
    },
    'a number by memory': {
      params: 'k=lambda wildcards, resources: 31 if resources.mem_mb > 4000 else 21',
      shell: 'echo {params.k}',
    },
    'a test of memory in bash': {
      shell: '[ {resources.mem_mb} -eq 4096 ] && echo exact || echo rough',
    },
  },
  neither: {
    'a tmpdir by attempt': {
      resources: 'tmpdir=lambda wildcards, attempt: f"scratch{attempt}"',
      shell: 'echo $TMPDIR',
    },
    'a resource by attempt': {
      resources: 'mode=lambda wildcards, attempt: "exact" if attempt == 1 else "rough"',
      shell: 'echo {resources.mode}',
    },
    'a method by runtime': {
      params: 'search=lambda wildcards, resources: "full" if resources.runtime == 60 else "quick"',
      shell: 'echo {params.search}',
    },
    'the cores of the whole run': { params: 'cores=workflow.cores', shell: 'echo {params.cores}' },
    'a limit of the whole run': {
      params: 'slots=workflow.global_resources.get("slots").value',
      shell: 'echo {params.slots}',
    },
    'a value from --config': { shell: 'echo {config[genome]}' },
    'a condition that is a pipe': {
      shell: '(set +o pipefail; if false | true; then echo yes; fi)',
    },
  },
};

const SIZE = 'threads: 3\n    resources: mem_mb=4096, runtime=60';

/** Whole rules. `@` is the idiom's name. */
const RULES = {
  split_by_cores: `rule @:
    input: expand("piece{i}", i=range(workflow.cores))
    output: "out/@"
    shell: "cat {input} > {output}"
rule piece:
    output: temp("piece{i}")
    localrule: True
    shell: "echo {wildcards.i} > {output}"`,
  // Plain Snakemake forgets a job that is waiting for its retry as a checkpoint ends.
  own_retries: `rule @:
    input: lambda wildcards: ["out/after_checkpoint"] if workflow.is_rule("after_checkpoint") else []
    output: "out/@"
    retries: 2
    resources: mem_mb=lambda wildcards, attempt: 2048 * attempt, attempt=lambda wildcards, attempt: attempt
    shell: "echo {resources.attempt} > {output}; test {resources.attempt} = 2"`,
  memory_by_threads: `rule @:
    output: "out/@"
    threads: 2
    resources: mem_mb=lambda wildcards, threads: 2048 * threads
    params: each=lambda wildcards, threads, resources: resources.mem_mb // threads
    shell: "set +o pipefail; jvm -Xmx{params.each}m | cat > {output}"`,
  cpus_apart: `rule @:
    output: "out/@"
    resources: cpus_per_task=2, mem_mb=100
    params: told=lambda wildcards, threads: ["none", "one", "several"][min(threads, 2)]
    shell: "echo {params.told} > {output}"`,
  run_block: `rule @:
    output: "out/@"
    ${SIZE}
    run:
        method = "exact" if (threads, resources.mem_mb) == (3, 4096) else "rough"
        shell("echo {method} > {output}")`,
  script_file: `rule @:
    output: "out/@"
    ${SIZE}
    script: "method.py"`,
  wrapper_file: `rule @:
    output: "out/@"
    ${SIZE}
    wrapper: "file:sort"`,
  script_with_helper: `rule @:
    output: "out/@"
    ${SIZE}
    script: "helped.py"`,
  protected_output: `rule @:
    output: protected("out/@")
    ${SIZE}
    shell: "set +o pipefail; jvm -Xmx{resources.mem_mb}m | cat > {output}"`,
  appended_folder: `rule @:
    output: directory("out/@")
    shadow: "minimal"
    ${SIZE}
    shell: "mkdir {output}; (jvm -Xmx{resources.mem_mb}m || true) >> {output}/all"`,
  piped_group: `rule @:
    input: "stream"
    output: "out/@"
    shell: "cat {input} > {output}"
rule stream:
    output: pipe("stream")
    threads: workflow.cores - 1
    shell: "seq {threads} > {output}"`,
  after_checkpoint: `checkpoint chunks:
    output: directory("chunks")
    localrule: True
    shell: "mkdir {output}; echo a > {output}/a; echo b > {output}/b"
rule @:
    input: lambda wildcards: expand("chunks/{n}", n=sorted(os.listdir(checkpoints.chunks.get().output[0])))
    output: "out/@"
    resources: mem_mb=lambda wildcards, input: 4096 + int(input.size_mb)
    shell: "(cat {input}; jvm -Xmx{resources.mem_mb}m) > {output}"`,
};

const FILES = {
  ...TOOLS,
  'method.py': `exact = (snakemake.threads, snakemake.resources.mem_mb) == (3, 4096)
open(snakemake.output[0], "w").write(str(exact))`,
  'helped.py': `from helper import is_exact
open(snakemake.output[0], "w").write(str(is_exact(snakemake)))`,
  'helper.py': 'def is_exact(job): return (job.threads, job.resources.mem_mb) == (3, 4096)',
  'sort/environment.yaml': 'dependencies: []',
  'sort/wrapper.py': `from snakemake.shell import shell
extra = snakemake.threads - 1
shell("sorter {extra} > {snakemake.output}")`,
};

export const IDIOMS = [...Object.values(PARTS), RULES].flatMap(Object.keys);

/** What the idioms expect of the command line. */
export const FLAGS = ['--cores', '4', '--resources', 'slots=5', '--config', 'genome=hg38'];

/** The files of a workflow that has each of these idioms once. */
export function composed(seed, idioms = IDIOMS) {
  const { between } = createRandom(seed);
  const chosen = (table) =>
    Object.entries(table)
      .filter(([name]) => idioms.includes(name))
      .map((entry) => [between(0, 1e6), entry])
      .sort(([a], [b]) => a - b)
      .map(([, entry]) => entry);
  const columns = Object.values(PARTS).map(chosen);
  const length = Math.max(...columns.map((column) => column.length));
  const mixed = Array.from({ length }, (_, row) => {
    const parts = columns.flatMap((column) => column.slice(row, row + 1));
    const all = (key) => parts.flatMap(([, part]) => part[key] ?? []);
    const commands = parts.map(([name, { shell }]) => `echo '${name}'; ${shell}`);
    const lines = [
      'output: "out/@"',
      'log: "logs/@"',
      [SIZE, ...all('resources')].join(', '),
      `params: ${['unused=0', ...all('params')].join(', ')}`,
      `shell: ${JSON.stringify(`exec > {output}\n${commands.join('\n')}`)}`,
    ];
    return [`mixed${row}`, ['rule @:', ...lines].join('\n    ')];
  });
  const rules = [...mixed, ...chosen(RULES)];
  const wanted = rules.map(([name]) => `"out/${name}"`).join(', ');
  const texts = rules.map(([name, text]) => text.replaceAll('@', name));
  return {
    ...FILES,
    Snakefile: `import os\nrule all:\n    input: ${wanted}\n${texts.join('\n')}\n`,
  };
}

/** A plugin that lowers, raises, stops and defers. What it does to an attempt depends only on the seed. */
export const hostile = (seed) => `
  import { createHash } from 'node:crypto';
  const pick = ({ task, number }, topic, choices) =>
    choices[createHash('md5').update([${seed}, task.name, number, topic].join()).digest()[0] % choices.length];
  const deferred = new Set();
  export default {
    name: 'hostile',
    beforeSubmit: (attempt) => ({ resources: {
      cpus: pick(attempt, 'cpus', [1, 1, 2, 4]),
      memory: pick(attempt, 'memory', ['300 MB', '1 GB', '1 GB', '4.6 GB']),
      time: pick(attempt, 'time', ['20m', '2h']),
    } }),
    beforeAcquire(attempt) {
      if (deferred.has(attempt.id) || pick(attempt, 'defer', [true, false])) return undefined;
      deferred.add(attempt.id);
      return { defer: 300, reason: 'on a whim' };
    },
    onRunning({ attempt, stop }) {
      const after = pick(attempt, 'stop', [0, 0, 0, 0, 100, 1500]);
      if (after) setTimeout(() => stop({ message: 'on a whim' }), after).unref();
    },
    onFailure: ({ attempt }) => ({
      action: attempt.number > 1 ? 'finish' : pick(attempt, 'failure', ['retry', 'ignore', 'terminate']),
    }),
  };`;
