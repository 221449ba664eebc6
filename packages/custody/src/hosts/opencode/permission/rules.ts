import type { PermissionRule } from "../host.ts"

/** The host's wildcards: `*` for any text, and `?` for one character. */
const covers = ({ action }: PermissionRule, name: string): boolean =>
  new RegExp(
    `^${action
      .replace(/[^\w*?]/g, "\\$&")
      .replaceAll("*", ".*")
      .replaceAll("?", ".")}$`,
  ).test(name)

/** The last rule that matches decides, so nothing before the last one for `*` counts. With no match the host asks. */
const effectsOn = (rules: ReadonlyArray<PermissionRule>, action: string): ReadonlyArray<PermissionRule["effect"]> => {
  const relevant = rules.filter((rule) => covers(rule, action))
  const blanket = relevant.findLastIndex(({ resource }) => resource === "*")
  return [...(blanket < 0 ? ["ask" as const] : []), ...relevant.slice(Math.max(0, blanket)).map(({ effect }) => effect)]
}

/** Whether the rules single out any command or directory. If not, it does not matter what a line says. */
export const restrictsCommands = (rules: ReadonlyArray<PermissionRule>): boolean =>
  ["shell", "external_directory"].flatMap((action) => effectsOn(rules, action)).some((effect) => effect !== "allow")
