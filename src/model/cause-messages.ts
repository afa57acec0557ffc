// The words in which runtimes and tools report a failure. Each is an error's own text, since a mere
// mention of memory proves nothing. A pattern is tried on one line at a time.
import type { Cause } from './outcome.ts';

/** A cause, and patterns of which each must match some line. */
export type MessageRule = readonly [Cause, ...RegExp[]];

/** A hint may quote an error's very words, as in "if you see ...". */
const NOT_IN_A_HINT = /(?<!\b[Ii]f you\b.*)/;

const anyOf = (...patterns: RegExp[]): RegExp =>
  new RegExp(`(?:${patterns.map(({ source }) => source).join('|')})${NOT_IN_A_HINT.source}`);

/** How a C program begins an error: `pigz: abort: `, `samtools sort: ` or `[merge.c:120] `. */
const PROGRAM_NAME =
  /^(?!.*\b([Ww]arn(ing)?|WARN(ING)?|[Nn]ote|[Hh]int|INFO)\b)(\[\S+\] |(samtools |Fatal )?[\w./-]+: (\w+: )?)/;

const afterName = ({ source }: RegExp): RegExp => new RegExp(PROGRAM_NAME.source + source);

const GPU_ALLOCATOR = anyOf(
  // PyTorch, and its cuBLAS and cuDNN.
  /\b(CUDA|HIP|XPU|MPS backend) out of memory(?!['"`])/,
  /\btorch\.(cuda\.)?OutOfMemoryError(:|$)/,
  /CU(BLAS|DNN)_STATUS_ALLOC_FAILED/,
  // JAX. On a cpu it says "Out of memory allocating".
  /(RESOURCE_EXHAUSTED|Resource exhausted): (\w+: )?(Out of memory while trying to allocate|Failed to allocate request for)/,
  // TensorFlow, which names the device.
  /OOM when allocating tensor(?!.*(device:CPU|allocator (mkl)?cpu|_host_bfc))/,
  /(device:GPU:\d+\}\}|ResourceExhaustedError:) +failed to allocate memory/,
  /InternalError: .*Dst tensor is not initialized/,
  /Allocator \(GPU_\d+_bfc\) ran out of memory trying to allocate (?!.*not a failure)/,
  // CuPy and RAPIDS.
  /cupy\.cuda\.memory\.OutOfMemoryError: /,
  /std::bad_alloc: out_of_memory: (CUDA|RMM)/,
);

/** The driver says the same of a device's memory and of pinned host memory. */
const GPU_DRIVER = anyOf(
  /\b(CUDA|HIP)( driver)? error( at \S+)?: out of memory/,
  /Cuda failure (2 )?'out of memory'|\b((cuda|hip)Malloc\w*|CUDA|GPU)( failed)?: out of memory/,
  /cuda runtime error \(2\) : out of memory/,
  /CUDA_ERROR_OUT_OF_MEMORY|cudaErrorMemoryAllocation|hipErrorOutOfMemory/,
);

const PINNING = anyOf(
  /failed to alloc \d+ bytes on host/,
  /in pin memory thread|\.pin_memory\(|pinned_memory\.pyx/,
  /\btorch\.(empty|zeros|ones)\w*\(.*pin_memory=True/,
  /\b(cuda|hip)(HostAlloc|HostMalloc|MallocHost|HostRegister)|\bcuMem(HostAlloc|AllocHost)/,
);

const MEMORY = anyOf(
  // The C library's text for ENOMEM, after the call that failed; GNU tools; allocators.
  /(: |\[Errno 12\] |[[('])Cannot allocate memory\b/,
  /: memory exhausted($| \(limit reached)|\bx(m|re|c)alloc: .*cannot allocate \d+ bytes/,
  /mimalloc: error: unable to allocate|<jemalloc>: Error in \w+\(\): out of memory/,
  // A C program's own report, as from awk, pigz, bcftools, samtools, zstd and HMMER.
  afterName(/([Oo]ut of|[Nn]ot enough) memory\.?$/),
  afterName(/([Cc]ould not|[Ff]ailed to|[Uu]nable to) allocate (\d+ bytes|(enough )?memory)\b/),
  /Allocation error : not enough memory|\b(m|re|c)alloc of size \d+ failed/,
  // C++ and Fortran.
  /(instance of '?|what\(\): +|of type |([Ee]rror|ERROR|[Ee]xception|Caught)\b.*[ :'([]|^)(std::bad_alloc|St9bad_alloc)/,
  /Allocation would exceed memory limit|forrtl: severe \(41\): insufficient virtual memory/,
  // Java. Its other OutOfMemoryErrors, such as for threads, have limits that a request does not move.
  /java\.lang\.OutOfMemoryError: (Java heap space|GC overhead limit exceeded|Cannot reserve \d+ bytes|Direct buffer memory)/,
  /There is insufficient memory for the Java Runtime Environment/,
  /Could not reserve enough space for (\d+KB )?object heap/,
  // Python, NumPy, Arrow, PyTorch, JAX, TensorFlow, OpenBLAS, DuckDB, pandas and Ray.
  /^(\[\w+\]: )?([\w.]+\.)?(_?Array|Arrow)?MemoryError(:|$)/,
  /Unable to allocate [\d.]+ \w+ for an array with shape/,
  /DefaultCPUAllocator: (can't allocate|not enough) memory/,
  /RESOURCE_EXHAUSTED: Out of (memory allocating|host memory while trying to allocate) \d/,
  /OOM when allocating tensor|could not allocate pinned host memory/,
  /OpenBLAS error: Memory allocation still failed/,
  /Out of Memory Error: (could not|failed to) (allocate|pin)/,
  /Error tokenizing data\. C error: out of memory|killed due to the node running low on memory/,
  // R.
  /cannot allocate (vector|memory block) of size \d/,
  /\b(vector|cons) memory (exhausted|limit of .* reached)/,
  /'(R_)?(Calloc|Realloc)' could not (re-)?allocate memory/,
  /(Cholmod|CHOLMOD) error 'out of memory' at file/,
  // Node, Rust, Go, Perl, Julia, Ruby and .NET.
  /FATAL ERROR: .*Allocation failed - (JavaScript heap|process) out of memory/,
  /^# Fatal (process|[Jj]ava[Ss]cript) (OOM in |out of memory: )|Worker terminated due to reaching memory limit: /,
  /RangeError: Array buffer allocation failed/,
  /memory allocation of \d+ bytes failed/,
  /fatal error: (runtime: )?(out of memory|cannot allocate memory)/,
  /^Out of memory(!| in perl:| during )/,
  /ERROR: (LoadError: )?OutOfMemoryError\(\)|failed to allocate memory \(NoMemoryError\)/,
  /System\.OutOfMemoryException:/,
  // samtools and htslib, bwa, Bowtie and HISAT2, STAR, SPAdes, Kraken 2, PLINK and BLAST.
  /couldn't allocate memory for bam_mem|^\[E::\w+\] (Out of memory|Memory allocation fail|Cannot allocate memory)/,
  /Failed to allocate \d+ bytes (at \S+ line|of memory)/,
  /^(Error: )?Out of memory allocating /,
  /not enough memory for BAM sorting|limitGenomeGenerateRAM=\d+ ?is too small/,
  /too many k-mers to fit into available memory/,
  /unable to allocate hash table memory/,
  /^Error: Out of memory\b|BLAST (engine error: Out|ran out) of memory/,
  // bwa-mem2, minimap2, DIAMOND and MMseqs2.
  /Allocation of [\d.]+ GB for \S+ failed|\[morecore\] insufficient memory/,
  /Failed to allocate sufficient memory\. Please|^Can ?not allocate \w+ memory in \w/,
  // GATK, BBTools, CD-HIT, Flye, GMAP and the UCSC tools.
  /because you did not provide enough memory to run this program|^This program ran out of memory\./,
  /^not enough memory, please set -M option|ERROR: Looks like the system ran out of memory/,
  /Failed attempt to allocate \d|Out of memory - request size \d/,
);

/** The kernel's kill, as Slurm, PBS, LSF, Kubernetes and allot's own count of kills report it. */
const MEMORY_KILL = anyOf(
  /Detected \d+ oom.kill event|step tasks have been OOM Killed|Exceeded job memory limit/,
  /TERM_MEMLIMIT: |PBS: job killed: v?mem \S+ exceeded limit/,
  /OutOfMemoryError: Container killed|\bReason: +OOMKilled/,
  /allot: the kernel killed a process for lack of memory/,
);

/** A child's SIGKILL, as told by a launcher that then exits with a code of its own. */
const CHILD_KILLED = anyOf(
  /died with (<Signals\.SIGKILL: 9>|signal 9\b)/,
  /(non-zero exit status|[Ee]xit ?code *:?|OS return value:|err code:) -9\b/,
  /(returned non-zero exit status|-align exited with value) 137\b/,
  /is killed by signal: Killed|exit codes of the workers are \{.*SIGKILL\(-9\)/,
  /: line \d+: +\d+ Killed\b/,
);

/**
 * A scheduler's notice in a job's log, which is all that a workflow engine knows of the job's state.
 * A kill for memory is first, since a task that hangs after one then runs out of time too.
 */
export const NOTICES: readonly MessageRule[] = [
  ['out-of-memory', MEMORY_KILL],
  ['preempted', /Host EC2 \(instance [\w-]+\) terminated|Your Spot Task was interrupted/],
  ['timeout', /\*\*\* JOB \S+ .*CANCELLED AT \S+ DUE TO TIME LIMIT/],
  ['timeout', /PBS: job killed: walltime \d+ exceeded limit|TERM_RUNLIMIT: /],
  ['timeout', /Job attempt duration exceeded timeout/],
  ['node-failure', /\*\*\* JOB \S+ .*CANCELLED AT \S+ DUE TO NODE FAILURE/],
  ['preempted', /\*\*\* JOB \S+ .*CANCELLED AT \S+ DUE TO PREEMPTION/],
];

/** The first rule that holds gives the cause. */
export const MESSAGE_RULES: readonly MessageRule[] = [
  ['out-of-gpu-memory', GPU_ALLOCATOR],
  ['out-of-memory', PINNING, GPU_DRIVER],
  ['out-of-gpu-memory', GPU_DRIVER],
  ['out-of-memory', MEMORY],
  ['out-of-disk', /No space left on device|Disk quota exceeded/i],
  ...NOTICES,
  ['out-of-memory', CHILD_KILLED],
];
