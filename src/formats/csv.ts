export type CsvValue = string | number | boolean | null | undefined;

/** A spreadsheet runs text that starts with one of these as a formula, in some locales the full-width forms too. */
const FORMULA = /^(?:[\t\r\n]|\s*[=+\-@＝＋－＠])/;

function field(value: CsvValue): string {
  if (typeof value !== 'string') return String(value ?? '');
  // Some locales split at semicolons or tabs, and take no notice of quotes that open in mid-field.
  const inert = (FORMULA.test(value) ? `'${value}` : value).replace(/([;\t\r\n])(?=[ "]*[=+\-@＝＋－＠])/g, "$1'");
  return /[",;\t\r\n]/.test(inert) ? `"${inert.replaceAll('"', '""')}"` : inert;
}

/** One record of RFC 4180. Text that would be a formula gets a leading apostrophe; numbers stay as they are. */
export function csvLine(values: readonly CsvValue[]): string {
  return `${values.map(field).join(',')}\r\n`;
}
