// Shell text by which a job measures its own memory, as the local executor would.
// Slurm's measure needs accounting and misses short jobs. A cgroup's peak, there or in a container, counts the page cache.

/**
 * Prints, in kB, what the descendants of `root` hold or one of them ever held, without mapped files.
 * Pages that forks share count once. After that come the most that each process has had mapped, which
 * the next look gets as `before`.
 */
const MEASURE = `function max(a, b) { return a > b ? a : b }
function shares(   pid, file, all, files, sum) {
  for (pid in held) {
    file = "/proc/" pid "/smaps_rollup"; all = held[pid]; files = -1
    while ((getline < file) > 0)
      if ($1 == "Pss:") all = $2
      else if ($1 == "Pss_File:") files = $2
    close(file)
    sum += (files >= 0 ? all - files : all < held[pid] ? all : held[pid])
  }
  return sum
}
BEGIN {
  for (i = split(before, words); i > 2; i -= 2) had[words[i - 1]] = words[i] + 0
  for (i = 1; i < ARGC; i++) {
    while ((getline < ARGV[i]) > 0)
      if ($1 == "Pid:") pid = $2
      else if ($1 == "PPid:") parent[pid] = $2
      else if ($1 == "VmHWM:") peak[pid] = $2
      else if ($1 == "VmRSS:") now[pid] = $2
      else if ($1 == "RssFile:") mapped[pid] = $2
    close(ARGV[i])
  }
  for (pid in now) {
    for (up = pid; up != sampler && up != root && up in parent; ) up = parent[up]
    if (up != root || pid == root) continue
    held[pid] = now[pid] - mapped[pid]; sum += held[pid]
    had[pid] = max(had[pid] + 0, mapped[pid] + 0); after = after " " pid " " had[pid]
    most = max(most, max(held[pid], peak[pid] - had[pid]))
  }
  if (sum > max(most, known + 0) && (first = shares()) > most) {
    second = shares(); most = max(most, first < second ? first : second)
  }
  printf "%d%s", most, after
}`;

/** Adds each new peak to a file, which is given as shell text. It looks less often as a job ages. */
export const samplerFor = (file: string): string => `(
  read -r self _ </proc/self/stat; most=0; looks=0; PATH=$PATH:/usr/bin:/bin; set --
  while sleep $((looks < 20 ? 0 : looks < 80 ? 1 : 5)).1; do
    set -- $(awk -v root=$$ -v sampler=$self -v known=$most -v before="$*" '${MEASURE}' /proc/[0-9]*/status)
    if [ "\${1:-0}" -gt $most ]; then most=$1; echo $most >>${file}; fi
    looks=$((looks + 1))
  done
) >/dev/null 2>&1 &
allot_sampler=$!
trap 'kill $allot_sampler 2>/dev/null' EXIT`;
