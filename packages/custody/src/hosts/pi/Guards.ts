// Makes the extensions that guard `bash` apply to the terminal tools. Each command and each typed line gets a dry run:
// it goes through pi as a nested call of `bash`, which a guard can block or rewrite, and which runs nothing if it
// arrives.
import { AsyncLocalStorage } from "node:async_hooks"
import { resolve } from "node:path"
import { Effect } from "../../effect.ts"
import {
  type AllowedCommand,
  type InputApproval,
  type InputRequest,
  type Permission,
  ToolError,
} from "../../agent/host.ts"
import { singleQuoted } from "../../command/Command.ts"
import type { BashInput, Exec, Pi, PiTool, PiToolContext } from "./host.ts"
import type { Launcher } from "./bash.ts"

/** A call as it reached `bash`, after the guards. */
interface GuardedCall {
  readonly input: BashInput
  readonly launch: AllowedCommand
}

interface DryRun {
  /** The id of the call that makes it. */
  readonly caller: string
  passed?: GuardedCall
}

const refuse = (reason: string): ToolError => new ToolError({ message: `Nothing was run or typed. ${reason}` })

const uncertainInputWarning =
  "effect-custody: extensions that guard bash see each line that the model types into a terminal. " +
  "Some input, such as editing keys or variables, can make a shell run something other than the lines that they saw."

export class Guards {
  /** The tool to register. It is the given one, except in a dry run. */
  readonly bash: PiTool<BashInput>
  readonly #pi: Pi
  readonly #dryRuns = new AsyncLocalStorage<DryRun>()
  #hasWarned = false

  constructor(pi: Pi, launcher: Launcher, bash: PiTool<BashInput>) {
    this.#pi = pi
    this.bash = {
      ...bash,
      // Other extensions reuse pi's schema object, so a copy lets `#needOwnBash` recognise this tool.
      parameters: { ...bash.parameters },
      execute: async (id, input, signal, onUpdate, context) => {
        const dryRun = this.#dryRuns.getStore()
        if (dryRun === undefined || !id.startsWith(`${dryRun.caller}/`)) {
          return bash.execute(id, input, signal, onUpdate, context)
        }
        const note: Exec = async (command, cwd, { env }) => {
          dryRun.passed = { input, launch: launcher.launchOf(command, cwd, env) }
          return { exitCode: 0 }
        }
        return launcher.bash(note).execute(id, input, signal, undefined, context)
      },
    }
  }

  /** The `Permission` of one call of a terminal tool. */
  permission(caller: string, context: PiToolContext): Permission["Service"] {
    return {
      command: ({ command, workdir = "", timeout = 0 }) => {
        // `bash` has no field for a folder, so the command begins with a `cd`, which a guard can see.
        const folder = resolve(context.cwd, workdir)
        const cd = folder === context.cwd ? "" : `cd ${singleQuoted(folder)} || exit\n`
        return Effect.map(this.#dryRun(caller, context, cd + command), ({ launch }) => ({ ...launch, timeout }))
      },
      input: (input) => this.#allowInput(caller, context, input),
    }
  }

  /** Another extension's `bash` would really run the command of a dry run, and may be a sandbox that a terminal would bypass. */
  #needOwnBash(): Effect.Effect<void, ToolError> {
    const current = this.#pi.getAllTools().find(({ name }) => name === "bash")
    if (current !== undefined && current.parameters !== this.bash.parameters) {
      return refuse(`${current.sourceInfo.path} has replaced bash, and a terminal would bypass it. Use bash.`)
    }
    return this.#pi.getActiveTools().includes("bash") ? Effect.void : refuse("The bash tool is turned off.")
  }

  #dryRun(caller: string, context: PiToolContext, command: string): Effect.Effect<GuardedCall, ToolError> {
    return Effect.gen({ self: this }, function* () {
      yield* this.#needOwnBash()
      const dryRun: DryRun = { caller }
      const { result, isError } = yield* Effect.promise(() =>
        this.#dryRuns.run(dryRun, () => context.executeTool("bash", { command })),
      )
      if (!isError && dryRun.passed !== undefined) return dryRun.passed
      return yield* refuse(result.content.map(({ text }) => text).join("\n"))
    })
  }

  #allowInput(caller: string, context: PiToolContext, input: InputRequest): Effect.Effect<InputApproval, ToolError> {
    return Effect.gen({ self: this }, function* () {
      yield* this.#needOwnBash()
      const passed = yield* Effect.forEach(input.lines, (line) => this.#dryRun(caller, context, line))
      // Keystrokes cannot be rewritten, since they may answer a prompt or continue a line.
      const isRewritten = passed.some(({ input: { command } }, index) => command !== input.lines[index])
      if (isRewritten && !input.trusted) {
        const question =
          `An extension would rewrite this as a bash command, but typed input is sent as it is:\n${input.shown}\n` +
          `Allow this, and all such input to ${input.program}?`
        const agreed = yield* Effect.promise((signal) => context.ui.confirm("Type unchanged?", question, { signal }))
        if (!agreed) return yield* refuse("An extension would rewrite this input, and the user has not allowed it.")
      }
      if (!input.certain && !this.#hasWarned) {
        this.#hasWarned = true
        context.ui.notify(uncertainInputWarning, "info")
      }
      return { understood: true, trusted: input.trusted || isRewritten }
    })
  }
}
