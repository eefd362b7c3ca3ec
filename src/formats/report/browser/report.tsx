import './theme.css';
import { Fragment, render, type VNode } from 'preact';
import { useState } from 'preact/hooks';
import type { MetricRow, Report, RunPicture } from '../data.ts';
import { ComparedTiles, Comparison, Figure } from './comparison.tsx';
import { useMedium } from './medium.ts';
import { Plan } from './plan.tsx';
import { Run } from './run.tsx';
import { type Column, Table } from './table.tsx';
import { Tiles } from './tiles.tsx';

function Metrics({ metrics: { policies, rows, notes } }: { readonly metrics: NonNullable<Report['metrics']> }): VNode {
  return (
    <section>
      <h2>Figures</h2>
      <Table
        label="Figures"
        columns={[
          ['', ({ label }) => label],
          ...policies.map((policy, index): Column<MetricRow> => [
            policy,
            ({ cells }) => <Figure cell={cells[index]} />,
          ]),
        ]}
        items={rows}
        keyOf={({ key }) => key}
        classOf={(row) => (rows.find(({ group }) => group === row.group) === row ? 'group' : undefined)}
      />
      <p class="quiet">{notes.join(' ')}</p>
    </section>
  );
}

/** The screen shows one policy's run at a time, and paper has them all. */
function Runs({ runs }: { readonly runs: readonly RunPicture[] }): VNode {
  const [chosen, choose] = useState(runs.at(-1)!);
  const shown = useMedium() === 'paper' ? runs : [chosen];
  return (
    <>
      {shown.map((run) => (
        <section key={run === chosen ? '' : run.policy}>
          <header>
            <h2>
              The run of {run.policy} with seed {run.seed}
            </h2>
            {runs.length > 1 && (
              <nav class="tools">
                {runs.map((each) => (
                  <button key={each.policy} aria-pressed={each === chosen} onClick={() => choose(each)}>
                    {each.policy}
                  </button>
                ))}
              </nav>
            )}
          </header>
          <Run key={run.policy} run={run} />
        </section>
      ))}
    </>
  );
}

function Page({ title, subtitle, headline, warnings, plan, metrics, compared = [], runs, provenance }: Report): VNode {
  const isComparison = metrics !== undefined && metrics.policies.length > 1;
  const comparedRows = compared.flatMap((key) => metrics!.rows.filter((row) => row.key === key));
  return (
    <main>
      <h1>{title}</h1>
      <p class="quiet">{subtitle}</p>
      <Tiles tiles={headline} />
      {isComparison && <ComparedTiles policies={metrics.policies} rows={comparedRows} />}
      {warnings.map((warning) => (
        <p key={warning} class="warning">
          {warning}
        </p>
      ))}
      {plan && (
        <section>
          <Plan picture={plan} />
        </section>
      )}
      {isComparison && <Comparison metrics={metrics} headline={comparedRows} runs={runs!} />}
      {isComparison && <Metrics metrics={metrics} />}
      {runs && <Runs runs={runs} />}
      {metrics && !isComparison && <Metrics metrics={metrics} />}
      <dl class="provenance">
        {provenance.map(([label, value]) => (
          <Fragment key={label}>
            <dt>{label}</dt>
            <dd>{value}</dd>
          </Fragment>
        ))}
      </dl>
    </main>
  );
}

const report = JSON.parse(document.getElementById('report')!.textContent) as Report;
document.title = report.title;
render(<Page {...report} />, document.getElementById('page')!);
