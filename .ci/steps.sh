# Sourced by the scripts that are a list of steps. Prints what each step took, and all again at exit.

step_times=()

# step TITLE: ends the step before, and begins this one.
step() {
    end_step
    step_title=$1 step_began=$SECONDS
    printf '\n== %s\n' "$1"
}

end_step() {
    [[ ${step_title:-} ]] || return 0
    step_times+=("$(printf '%5d s  %s' $((SECONDS - step_began)) "${1:-}$step_title")")
    echo "${step_times[-1]}"
}

print_step_times() {
    if (($?)); then end_step "FAILED: "; else end_step; fi
    printf '\n== Times\n'
    printf '%s\n' "${step_times[@]}"
    printf '%5d s  in all\n' "$SECONDS"
}
trap print_step_times EXIT
