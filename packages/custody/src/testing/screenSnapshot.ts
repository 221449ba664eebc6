import type { Screen } from "../model/Screen.ts"

/**
 * A screen, or a capture's last one, as text for a snapshot test. It holds nothing that depends on timing, and the bar
 * at the start of each row keeps blank rows and indentation safe from editors. `replace` hides what changes from run
 * to run.
 *
 * @example
 * ```ts
 * expect(screenSnapshot(capture, { replace: [[/\d+ ms/g, "N ms"]] })).toMatchInlineSnapshot()
 * ```
 */
export const screenSnapshot = (
  source: Screen | { readonly screen: Screen },
  options: { readonly replace?: ReadonlyArray<readonly [pattern: string | RegExp, replacement: string]> } = {},
): string => {
  const { cols, rows, text } = "screen" in source ? source.screen : source
  const steady = (options.replace ?? []).reduce(
    (result, [pattern, replacement]) =>
      result.replaceAll(
        pattern instanceof RegExp && !pattern.global ? new RegExp(pattern, `${pattern.flags}g`) : pattern,
        replacement,
      ),
    text,
  )
  return [`${cols}x${rows}`, ...steady.split("\n").map((line) => `| ${line}`.trimEnd())].join("\n")
}
