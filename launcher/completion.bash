# shellcheck shell=bash
# Completion for Weft's launcher. The options come from its --help; anything else completes as a file.
_weft_mpirun() {
  local choices
  case ${3#"${3%%[!-]*}"} in
    map-by) choices='slot node package socket numa core hwthread ppr seq' ;;
    rank-by) choices='slot node fill package socket numa core' ;;
    bind-to) choices='none package socket numa l3cache core hwthread' ;;
    launcher | bootstrap) choices='ssh rsh slurm lsf sge fork' ;;
    stdin) choices='all none' ;;
    H | host | hosts) choices=$(compgen -A hostname) ;;
    x | genv | env) choices=$(compgen -e) ;;
    *) [[ $2 != -* ]] || choices=$("$1" --help | grep -oE '^  -[-[:alnum:]]+(, -[-[:alnum:]]+)*' | tr -d ,) ;;
  esac
  mapfile -t COMPREPLY < <(compgen -W "${choices:-}" -- "$2")
}
complete -o bashdefault -o default -F _weft_mpirun mpirun mpiexec mpiexec.hydra oshrun
