# SPDX-License-Identifier: MIT
# Prints the microseconds that a remotecall_fetch takes, once for each line that it reads.
using Distributed

const worker = only(addprocs(1))
@everywhere increment(n::Int) = n + 1

function measure(rounds)
    seconds = @elapsed for n in 1:rounds
        remotecall_fetch(increment, worker, n) == n + 1 || error("a wrong answer")
    end
    return seconds / rounds * 1e6
end

measure(3000)
for _ in eachline(stdin)
    println(measure(3000))
    flush(stdout)
end
