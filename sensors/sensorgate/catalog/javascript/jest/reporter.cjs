// A reporter for Jest that logs progress, and hides the added flags from the tests.
const { appendFileSync } = require("node:fs");

const progress = process.env.SENSORGATE_PROGRESS;

function log(file, test, step) {
  if (progress) appendFileSync(progress, `${JSON.stringify([file, test, step])}\n`);
}

function name({ ancestorTitles, title }) {
  return [...ancestorTitles, title].join(" > ");
}

module.exports = class {
  constructor() {
    // With one worker, tests run in this process, and code that parses its arguments would meet ours.
    process.argv.length = 2;
  }

  onTestFileStart(file) {
    log(file.path, "", 1);
  }

  onTestFileResult(file) {
    log(file.path, "", -1);
  }

  onTestCaseStart(file, test) {
    log(file.path, name(test), 1);
  }

  onTestCaseResult(file, test) {
    log(file.path, name(test), -1);
  }
};
