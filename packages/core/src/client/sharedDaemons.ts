import { basename } from "node:path"
import type { LeftoverAction, LeftoverPolicy, LeftoverProcess } from "../model/options.ts"

/** Matched against a program's name followed by its arguments. */
const daemons = [
  /^java .*\b(?:org\.gradle\.launcher\.daemon\.bootstrap\.GradleDaemon|KotlinCompileDaemon)\b/,
  /^git (?:-[cC] \S+ )*(?:maintenance run|gc|fsmonitor--daemon|credential-cache--daemon)\b/,
  /^ssh: .* \[mux\]/,
  /^(?:gpg-agent|dirmngr|keyboxd|ssh-agent)(?: |$)/,
  /^tmux:?(?: |$)/,
]

const isDaemon = ({ argv: [program = "", ...args] }: LeftoverProcess): boolean => {
  // A program that rewrites its title may put a path after its name.
  const line = [program.startsWith("ssh: ") ? program : basename(program), ...args].join(" ")
  return daemons.some((daemon) => daemon.test(line))
}

/**
 * A `leftovers` function that releases daemons which commands start for each other's use, with their descendants:
 * Gradle, git maintenance, ssh control masters, the gpg and ssh agents, and tmux. Other processes get `otherwise`.
 *
 * @example
 * ```ts
 * shell.run("./gradlew build", { leftovers: releaseSharedDaemons() })
 * ```
 */
export const releaseSharedDaemons =
  (otherwise: Exclude<LeftoverAction, "release"> = "stop"): LeftoverPolicy =>
  (process, all) => {
    const seen = new Set<LeftoverProcess>()
    for (let next: LeftoverProcess | undefined = process; next !== undefined && !seen.has(next);) {
      if (isDaemon(next)) return "release"
      seen.add(next)
      const parent: number = next.ppid
      next = all.find(({ pid }) => pid === parent)
    }
    return otherwise
  }
