/** By these, numerical libraries choose how many threads to start. Unset, most take every cpu of the node. */
export const THREAD_VARIABLES = [
  'OMP_NUM_THREADS',
  'OPENBLAS_NUM_THREADS',
  'MKL_NUM_THREADS',
  'BLIS_NUM_THREADS',
  'VECLIB_MAXIMUM_THREADS',
  'NUMEXPR_NUM_THREADS',
  'NUMBA_NUM_THREADS',
  'RAYON_NUM_THREADS',
  'POLARS_MAX_THREADS',
] as const;

export function threadVariables(cpus: string): Record<string, string> {
  return Object.fromEntries(THREAD_VARIABLES.map((name) => [name, cpus]));
}
