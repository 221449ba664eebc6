// Turns a command that OpenCode has approved into one that the tools can start.
import { basename } from "node:path"
import { environmentOf } from "../../agent/launch.ts"
import type { AllowedCommand } from "../../agent/host.ts"
import type { ApprovedInvocation } from "./permission/dryRun.ts"

/** With either of these, a command could answer its own permission questions through the host's API. */
export const passwords = ["OPENCODE_PASSWORD", "OPENCODE_SERVER_PASSWORD"]

/** What goes between a shell and its script. */
const flagsOf = (shell: string): ReadonlyArray<string> => {
  const name = basename(shell.toLowerCase(), ".exe")
  if (name === "pwsh" || name === "powershell") return ["-NoLogo", "-NoProfile", "-NonInteractive", "-Command"]
  return name === "cmd" ? ["/c"] : name === "bash" ? ["--norc", "-c"] : ["-c"]
}

export const shellOf = ({ shell }: ApprovedInvocation): AllowedCommand["shell"] => [shell, ...flagsOf(shell)]

/** The variables that a command gets, and the values to mask. */
export const variablesOf = (
  env: ApprovedInvocation["env"],
  secretEnv: ReadonlyArray<string>,
): Pick<AllowedCommand, "env" | "inheritEnv" | "secrets"> => ({
  ...environmentOf(Object.entries(env).filter(([name]) => !passwords.includes(name))),
  // A session can have an environment of its own, so the values in both it and the host's are masked.
  secrets: [...passwords, ...secretEnv].flatMap((name) => [env[name] ?? "", process.env[name] ?? ""]).filter(Boolean),
})

export const launchOf = (approved: ApprovedInvocation, secretEnv: ReadonlyArray<string>): AllowedCommand => {
  const { command, cwd, env, timeout } = approved
  return { command, cwd, timeout, shell: shellOf(approved), ...variablesOf(env, secretEnv) }
}
