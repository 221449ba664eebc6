import { Effect, type Scope } from "../../effect.ts"
import type { CommandOptions } from "../../model/options.ts"
import type { Job } from "../../Job.ts"
import type { StartError } from "../../model/errors.ts"
import { releaseSharedDaemons } from "../../model/sharedDaemons.ts"
import { AgentSession, type AllowedCommand, type ToolError } from "../host.ts"
import { ToolContext } from "../ToolContext.ts"
import { mayOutlastCall } from "./tool.ts"

type Starting = Effect.fn.Return<Job, StartError | ToolError, AgentSession | ToolContext | Scope.Scope>

const optionsOf = (
  { cwd, shell, env, inheritEnv, secrets, timeout }: AllowedCommand,
  owner: string,
): CommandOptions => ({
  cwd,
  shell,
  env,
  inheritEnv,
  secrets,
  owner,
  stderr: "merge",
  timeout: timeout === 0 ? undefined : timeout,
})

/** Starts a command that ends with the call. */
export const startForeground = Effect.fnUntraced(function* (launch: AllowedCommand): Starting {
  const { shell } = yield* ToolContext
  const { id, mustFinish } = yield* AgentSession
  const leftovers = mustFinish === true ? releaseSharedDaemons("stop") : undefined
  const { relay } = launch
  const onOutput: CommandOptions["onOutput"] = relay && (({ data }) => Effect.sync(() => relay(data)))
  return yield* shell.start(launch.command, { ...optionsOf(launch, id), stdin: "", onOutput, leftovers })
})

/** Starts a terminal, which is the call's until the call succeeds, and then the session's. */
export const startTerminal = Effect.fnUntraced(function* (
  launch: AllowedCommand,
  extra: Pick<CommandOptions, "name" | "pty" | "stdin">,
): Starting {
  const { terminals } = yield* ToolContext
  const { id, key } = yield* AgentSession
  yield* mayOutlastCall
  const job = yield* terminals.start(launch.command, { ...optionsOf(launch, id), ...extra, key })
  yield* job.detachOnSuccess
  return job
})
