import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { createHost, MB } from 'allot';
import { runCommand } from 'allot/node';
import { describe, expect, test } from 'vitest';
import { outputIn } from '../../src/executors/output.ts';
import { causeOf, causesSchema } from '../../src/model/causes.ts';
import { folderWith } from '../support/cli.ts';
import { HOUR } from '../support/hosts.ts';

const MESSAGES = {
  'out-of-memory': [
    "terminate called after throwing an instance of 'std::bad_alloc'",
    'terminate called after throwing an instance of std::bad_alloc',
    '  what():  std::bad_alloc',
    'Error: std::bad_alloc',
    'Traceback (most recent call last):\n  File "a.py", line 1\nMemoryError\n',
    'numpy._core._exceptions._ArrayMemoryError: Unable to allocate 7.28 TiB for an array with shape (9,)',
    'pyarrow.lib.ArrowMemoryError: realloc of size 4294967296 failed',
    'OSError: [Errno 12] Cannot allocate memory',
    'db_sort: unable to mmap database.jdb: Cannot allocate memory',
    "RuntimeError: DefaultCPUAllocator: can't allocate memory: you tried to allocate 1073741824 bytes.",
    'jax.errors.JaxRuntimeError: RESOURCE_EXHAUSTED: Out of memory allocating 85898814480 bytes.',
    'OOM when allocating tensor with shape[9] and type float on /task:0/device:CPU:0 by allocator cpu',
    'Error: cannot allocate vector of size 0.3 Gb\nExecution halted',
    'Error: vector memory limit of 16.0 Gb reached, see mem.maxVSize()',
    'FATAL ERROR: Reached heap limit Allocation failed - JavaScript heap out of memory',
    'memory allocation of 1073741824 bytes failed',
    'fatal error: runtime: out of memory',
    'Out of memory!',
    'Out of memory in perl:util:safesysrealloc',
    'sort: memory exhausted',
    'Error: memory exhausted (limit reached?)',
    'Exception : [std::bad_alloc]',
    'pandas.errors.ParserError: Error tokenizing data. C error: out of memory',
    'ray.exceptions.OutOfMemoryError: Task was killed due to the node running low on memory.',
    '[E::hts_realloc_or_die] Cannot allocate memory',
    'Allocation of 23.10 GB for suffix_array failed.',
    '[morecore] insufficient memory',
    'Failed to allocate sufficient memory. Please refer to the manual for instructions on memory usage.',
    'Can not allocate entries memory in IndexTable::initMemory',
    '=>> PBS: job killed: vmem 92954931200 exceeded limit 86973087744',
    "subprocess.CalledProcessError: Command 'a | b' returned non-zero exit status 137.",
    '(ERR): bowtie2-align exited with value 137',
    '# There is insufficient memory for the Java Runtime Environment to continue.',
    "samtools sort: couldn't allocate memory for bam_mem",
    '[bwt_restore_bwt] Failed to allocate 3137161264 bytes at bwt.c line 452',
    'Out of memory allocating the ebwt[] array for the Bowtie index.',
    'EXITING because of fatal ERROR: not enough memory for BAM sorting: ',
    'The reads contain too many k-mers to fit into available memory.',
    'classify: unable to allocate hash table memory',
    'mawk: out of memory',
    'pigz: abort: not enough memory',
    'zstd: error 11 : Allocation error : not enough memory',
    '[vcfmerge.c:120] Could not allocate 4096 bytes',
    'samtools markdup: Failed to allocate memory',
    'Fatal exception (source file esl_hmm.c, line 71): malloc of size 8192 failed',
    'XlaRuntimeError: RESOURCE_EXHAUSTED: Out of host memory while trying to allocate 15200000000 bytes',
    "  Cholmod error 'out of memory' at file ../Core/cholmod_memory.c, line 147",
    '#\n# Fatal javascript OOM in Reached heap limit\n#',
    'Error [ERR_WORKER_OUT_OF_MEMORY]: Worker terminated due to reaching memory limit: JS heap out of memory',
    '##### ERROR MESSAGE: An error occurred because you did not provide enough memory to run this program.',
    'This program ran out of memory.',
    'Fatal Error:\nnot enough memory, please set -M option greater than 1843',
    '[2025-03-01 10:00:00] ERROR: Looks like the system ran out of memory',
    'Loading database information...Failed attempt to allocate 40000000000bytes;',
    'needLargeMem: Out of memory - request size 65568 bytes, errno: 12',
    '    x = torch.empty(n, pin_memory=True)\nRuntimeError: CUDA error: out of memory',
    "subprocess.CalledProcessError: Command 'x' died with <Signals.SIGKILL: 9>.",
    'RuntimeError: DataLoader worker (pid 41) is killed by signal: Killed. ',
    'run.sh: line 3:  4121 Killed                  bwa mem ref.fa',
    'failed to alloc 1048576 bytes on host: CUDA_ERROR_OUT_OF_MEMORY: out of memory',
    '    return data.pin_memory(device)\nRuntimeError: CUDA error: out of memory',
  ],
  'out-of-gpu-memory': [
    'torch.OutOfMemoryError: CUDA out of memory.',
    'RuntimeError: CUDA error: out of memory',
    "ncclUnhandledCudaError: Call to CUDA function failed.\nCuda failure 2 'out of memory'",
    'ResourceExhaustedError: failed to allocate memory [Op:AddV2]',
    'InternalError: Failed copying input tensor to /device:GPU:0 in order to run Equal: Dst tensor is not initialized.',
    'Namespace(pin_memory=True)\nRuntimeError: CUDA error: out of memory',
    'cudaMalloc failed: out of memory',
    'RuntimeError: CUDA driver error: out of memory',
    'ResourceExhaustedError: {{function_node __wrapped__Cast_device_/task:0/device:GPU:0}} failed to allocate memory [Op:Cast]',
    'RuntimeError: CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`',
    'XlaRuntimeError: RESOURCE_EXHAUSTED: Out of memory while trying to allocate 20000000000 bytes.',
    'OOM when allocating tensor with shape[9] and type float on /task:0/device:GPU:0 by allocator GPU_0_bfc',
    'cupy.cuda.memory.OutOfMemoryError: Out of memory allocating 8,000,000,000 bytes',
    'MemoryError: std::bad_alloc: out_of_memory: CUDA error at: cuda_memory_resource.hpp',
    'failed to alloc 8 bytes on host: CUDA_ERROR_OUT_OF_MEMORY\nCUDA out of memory. Tried to allocate 2 GiB',
  ],
  timeout: [
    '=>> PBS: job killed: walltime 7230 exceeded limit 7200',
    'TERM_RUNLIMIT: job killed after reaching LSF run time limit.',
  ],
  preempted: ['Host EC2 (instance i-0a1b) terminated.'],
  error: [
    'If you run out of memory, lower --threads.',
    'Usage: tool --memory N   (raise it after "out of memory" errors)',
    '    except MemoryError:\nKeyError: 3',
    'note: catch std::bad_alloc to handle this',
    'Picked up JAVA_TOOL_OPTIONS: -XX:+HeapDumpOnOutOfMemoryError',
    'java.lang.OutOfMemoryError: unable to create native thread',
    'RESOURCE_EXHAUSTED: Quota exceeded for requests per minute',
    'Allocator (GPU_0_bfc) ran out of memory trying to allocate 2GiB. The caller indicates that this is not a failure',
    'loader.pin_memory(True)\nValueError: bad shape',
    'Segmentation fault: invalid memory reference',
    'If you see CUDA out of memory, lower the batch size.',
    "Note: if you get 'Cannot allocate memory', use fewer threads.",
    "+ grep -c 'CUDA out of memory' train.log",
    'Warning: could not allocate memory for the cache, going on without',
    '  Ran out of memory; automatically trying more memory-economical parameters.',
    'Possible cause: not enough memory',
    'exit code -99',
    '(ERR): bowtie2-align exited with value 1',
  ],
};

test.each(Object.entries(MESSAGES).flatMap(([cause, all]) => all.map((one) => [one, cause])))(
  '%j means %s',
  (message, cause) => expect(causeOf({ exitCode: 1, message })).toBe(cause),
);

test.each([
  [{ exitCode: 247 }, 0, 'out-of-memory'],
  [{ exitCode: -9 }, 0, 'out-of-memory'],
  [{ exitCode: 50_001 }, 0, 'preempted'],
  [{ exitCode: 143 }, 0.98, 'timeout'],
  [{ signal: 'SIGTERM' }, 0.98, 'timeout'],
  [{ exitCode: 143 }, 0.9, 'error'],
  [{ exitCode: 1 }, 0.99, 'error'],
  [{ exitCode: 0, message: 'MemoryError' }, 0.99, undefined],
])('%j after %d of its time means %s', (outcome, share, cause) => {
  expect(causeOf(outcome, share * HOUR, HOUR)).toBe(cause);
});

test("a user's exit codes beat the built-in ones, and 0 is refused", () => {
  const own = causesSchema.parse({ preempted: 137, 'out-of-memory': [250, 'no\nroom'] });
  const outcomes = [{ exitCode: 137 }, { exitCode: 250 }, { exitCode: 1, message: 'no\nroom' }];
  expect(outcomes.map((outcome) => causeOf(outcome, 0, HOUR, own))).toEqual([
    'preempted',
    'out-of-memory',
    'out-of-memory',
  ]);
  expect(causesSchema.safeParse({ error: 0 }).error.message).toContain('a success');
});

describe("a command's output", () => {
  const attemptOf = async (command, causes) => {
    const host = await createHost({ causes });
    const workdir = folderWith({}).dir;
    const { attempts } = await host.run({ name: 'tool', command }, (attempt, lease) =>
      runCommand(attempt, lease, { workdir }),
    );
    await host.close();
    return attempts[0];
  };

  test.each([
    ['before kilobytes of stderr', 'echo MemoryError >&2; seq 9999 >&2'],
    ['before megabytes of stderr', 'echo MemoryError >&2; seq 900000 >&2'],
    ['on stdout', 'seq 900000; echo MemoryError; seq 9999'],
  ])('is searched %s, and only the line is kept', async (_, script) => {
    const record = await attemptOf(`${script}; exit 1`);
    expect(record.cause).toBe('out-of-memory');
    expect(record.message).toMatch(/Its output also has:\nMemoryError$/);
    expect(JSON.stringify(record).length).toBeLessThan(10_000);
  });

  test("is searched for a user's patterns too", async () => {
    const record = await attemptOf('echo too big; seq 9999; exit 1', { 'out-of-disk': 'too big' });
    expect(record.cause).toBe('out-of-disk');
  });

  test('is read only at its ends, however long its lines', () => {
    const { dir } = folderWith({});
    writeFileSync(join(dir, 'stdout'), `first\n${'x'.repeat(3 * MB)}\nlast`);
    expect(outputIn(dir).split(/\n+/)).toEqual(['first', 'last']);
  });
});
