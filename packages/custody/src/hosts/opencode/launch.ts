// From what the host approved to what the tools run.
import { basename } from "node:path"
import { environmentOf } from "../../agent/environment.ts"
import type { Launch } from "../../agent/host.ts"
import type { Approved } from "./permission/rehearse.ts"

/** With either of these, a command could answer its own permission questions through the host's API. */
const passwords = ["OPENCODE_PASSWORD", "OPENCODE_SERVER_PASSWORD"]

/** What goes between a shell and its script. */
const flagsOf = (shell: string): ReadonlyArray<string> => {
  const name = basename(shell.toLowerCase(), ".exe")
  if (name === "pwsh" || name === "powershell") return ["-NoLogo", "-NoProfile", "-NonInteractive", "-Command"]
  return name === "cmd" ? ["/c"] : name === "bash" ? ["--norc", "-c"] : ["-c"]
}

export const launchOf = (
  { command, cwd, shell, env, timeout }: Approved,
  secretEnv: ReadonlyArray<string>,
): Launch => ({
  command,
  cwd,
  timeout,
  shell: [shell, ...flagsOf(shell)],
  ...environmentOf(Object.entries(env).filter(([name]) => !passwords.includes(name))),
  // A session can have an environment of its own, so both are looked at.
  secrets: [...passwords, ...secretEnv].flatMap((name) => [env[name] ?? "", process.env[name] ?? ""]).filter(Boolean),
})
