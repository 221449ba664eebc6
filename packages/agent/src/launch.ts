// How a command runs in a host that has no shell of its own.
import { existsSync } from "node:fs"
import { resolve } from "node:path"
import type { Launch, Requested } from "./host.ts"

/** Models write bash. */
const shell: Launch["shell"] =
  process.platform === "win32" ? ["cmd.exe", "/c"] : [existsSync("/bin/bash") ? "/bin/bash" : "/bin/sh", "-c"]

/** The environment, the secrets and any wrapper are those of the services' layer. */
export const launchIn = (directory: string, { command, workdir = "", timeout = 0 }: Requested): Launch => ({
  command,
  cwd: resolve(directory, workdir),
  shell,
  timeout,
})
