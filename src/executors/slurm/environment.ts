// The variables that Slurm's programs get, and through `sbatch`, the jobs.

/** The filters of a user's profile would hide jobs, and the driver's GPUs are not a job's. */
const ALWAYS = /^(SQUEUE_|SACCT_|SCANCEL_|CUDA_VISIBLE_DEVICES$)/;

/** What `sbatch`, `salloc` and `srun` tell a job of itself. `srun` would take much of it for a request. */
// prettier-ignore
const OF_A_JOB = new RegExp(`^(${[
  'SLURM_(JOB|STEP|ARRAY_|HET_|PACK_|SUBMIT_|SRUN_|PTY_|PMI|LAUNCH_|TOPOLOGY_|SCRIPT_|SPANK_|CONTAINER|DIST)',
  'SLURM_(NODE|NNODES|NPROCS|NTASKS|TASKS_|TASK_PID|PROCID|LOCALID|GTIDS|ARBITRARY_|RESTART_|PRIO_)',
  'SLURM_(CPUS_|CPU_BIND|CPU_FREQ|THREADS_|MEM_|GPU|SHARDS_|TRES_|NETWORK|OVERCOMMIT|OOM_|ACCTG_|PROFILE)',
  'SLURM_(CLUSTER_NAME|WORKING_CLUSTER|EXPORT_ENV|GET_USER_ENV|OPEN_MODE|LABELIO|UNBUFFEREDIO|UMASK|RLIMIT_)',
  'SLURMD_', 'SRUN_(CPUS_PER_TASK|DEBUG)', 'SBATCH_MEM_BIND', 'PMI_', 'PMIX_(RANK|NAMESPACE|SERVER_)',
  'ROCR_VISIBLE_DEVICES', 'GPU_DEVICE_ORDINAL',
].join('|')})`);

/** A site's own settings, such as `SLURM_MPI_TYPE` and `SLURM_HINT`, are passed on. */
export function inheritedBy(env: NodeJS.ProcessEnv): NodeJS.ProcessEnv {
  const isInJob = env.SLURM_JOB_ID !== undefined;
  return Object.fromEntries(
    Object.entries(env).filter(([name]) => !ALWAYS.test(name) && !(isInJob && OF_A_JOB.test(name))),
  );
}
