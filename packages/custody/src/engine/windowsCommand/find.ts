// Finds programs on Windows. Windows itself would look in the working directory first, where anybody's file may lie.
import { existsSync, lstatSync } from "node:fs"
import { win32 } from "node:path"
import { attempt } from "../../model/attempt.ts"
import { getVariable } from "../../model/variables.ts"

const runnable = /\.(?:com|exe|bat|cmd)$/i

/** A program that comes with Windows, by its full path. */
export const systemProgram = (name: string): string =>
  win32.join(getVariable(process.env, "SystemRoot") ?? "C:\\Windows", "System32", name)

/** It does not follow links, because an alias of an app from the Store is one that cannot be followed. */
export const isFile = (path: string): boolean =>
  attempt(() => lstatSync(path, { throwIfNoEntry: false })?.isDirectory()) === false

export const isPath = (program: string): boolean => /[\\/:]/.test(program)

/** The folders of a PATH. An empty entry does not mean the working directory. */
export const foldersOf = (path: string): ReadonlyArray<string> =>
  (path.match(/(?:"[^"]*"|[^;])+/g) ?? []).map((folder) => folder.replaceAll('"', "")).filter((folder) => folder !== "")

/** The first file of this name that Windows can run, trying the extensions of PATHEXT in their order. */
export const findProgram = (
  program: string,
  cwd: string,
  path: string,
  extensions: string = ".COM;.EXE;.BAT;.CMD",
): string | undefined => {
  const endings = extensions.toLowerCase().split(";")
  const names = ["", ...endings].map((ending) => program + ending).filter((name) => runnable.test(name))
  const folders = isPath(program) ? [""] : foldersOf(path)
  return folders.flatMap((folder) => names.map((name) => win32.resolve(cwd, folder, name))).find(isFile)
}

/** Whether a program runs on MSYS or Cygwin. Git's `bin\bash.exe` only passes its command line on to one that does. */
export const isMsys = (file: string): boolean => {
  const isLauncher = /\\bin\\(?:ba)?sh\.exe$/i.test(file)
  const runtimes = ["msys-2.0.dll", "cygwin1.dll", ...(isLauncher ? ["..\\usr\\bin\\msys-2.0.dll"] : [])]
  return runtimes.some((name) => existsSync(win32.join(file, "..", name)))
}

/**
 * Git's bash, or else one of MSYS or Cygwin on the PATH. The `bash.exe` of Windows itself is passed over, since it starts
 * WSL, which is another system with other files.
 */
export const findBash = (env: NodeJS.ProcessEnv): string | undefined => {
  const [path = "", programs, local] = ["PATH", "ProgramFiles", "LOCALAPPDATA"].map((name) => getVariable(env, name))
  const folders = foldersOf(path).filter((folder) => win32.isAbsolute(folder))
  const withGit = folders.filter((folder) => isFile(win32.join(folder, "git.exe")))
  // Only the one in Git's `bin` puts `cat`, `grep` and the rest on the PATH.
  const places = [
    ...withGit.flatMap((folder) => [`${folder}\\..\\bin`, `${folder}\\..\\..\\bin`]),
    ...folders,
    ...(programs ? [`${programs}\\Git\\bin`] : []),
    ...(local ? [`${local}\\Programs\\Git\\bin`] : []),
  ]
  return places.map((folder) => win32.join(folder, "bash.exe")).find((file) => isFile(file) && isMsys(file))
}
