package allot

import groovy.transform.CompileStatic

/**
 * Shell text for a task's wrapper, which notes in the task's stderr that the kernel killed a process for
 * lack of memory. Bash says nothing of that on the left of a pipe. The script itself is left as it is.
 */
@CompileStatic
class KillWatch {

    /** A reduced attempt ends with this, before its script starts, where it could be killed unseen. */
    static final String NO_COUNT = 'allot: kills for lack of memory are not counted here'

    /** A container with a limit of its own is outside the wrapper's cgroup, so there the machine's count is read. */
    private static final String SCRIPT = '''\
        allot_read_kills() {
            local name value
            allot_kills=
            { while read -r name value; do if [[ $name == oom_kill ]]; then allot_kills=$value; fi; done < "$1"; } 2>/dev/null || true
        }
        allot_counter=/proc/vmstat
        if [[ $(declare -f nxf_launch) == *' --memory'* ]]; then
            allot_is_limited=true
        elif [[ -r /proc/self/cgroup ]]; then
            while IFS=: read -r _ allot_controller allot_path; do
                case $allot_controller in
                    memory) allot_path=/sys/fs/cgroup/memory$allot_path/memory.oom_control ;;
                    '') allot_path=/sys/fs/cgroup$allot_path/memory.events ;;
                    *) continue ;;
                esac
                allot_read_kills "$allot_path"
                if [[ $allot_kills ]]; then allot_counter=$allot_path; fi
            done < /proc/self/cgroup
        fi
        allot_counter=${ALLOT_KILL_COUNT:-$allot_counter}
        allot_read_kills "$allot_counter"
        allot_kills_before=$allot_kills
        if [[ ! $allot_kills ]] && $allot_is_reduced && $allot_is_limited; then
            nxf_launch() { echo 'NO_COUNT' >&2; return 1; }
        fi
        eval "allot_$(declare -f nxf_unstage)"
        nxf_unstage() {
            allot_read_kills "$allot_counter"
            if [[ $allot_kills != "$allot_kills_before" ]] && { $allot_needs_proof || [[ ${nxf_main_ret:-0} != 0 ]]; }; then
                printf '\\nallot: the kernel killed a process for lack of memory\\n' | tee -a .command.err >&2
            fi
            allot_nxf_unstage
        }
        '''.stripIndent(8).replace('NO_COUNT', NO_COUNT)

    /** The local executor limits no memory, outside a container. */
    static String scriptFor(Attempt attempt, boolean isLocal) {
        return "allot_is_reduced=${attempt.reduced} allot_needs_proof=${attempt.needsProof()} allot_is_limited=${!isLocal}\n${SCRIPT}"
    }

}
