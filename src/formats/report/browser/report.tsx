import './theme.css';
import { Fragment, render, type VNode } from 'preact';
import { useState } from 'preact/hooks';
import type { Report, RunPicture } from '../data.ts';
import { Plan } from './plan.tsx';
import { Run } from './run.tsx';

function Metrics({ metrics: { policies, rows, notes } }: { readonly metrics: NonNullable<Report['metrics']> }): VNode {
  return (
    <section>
      <h2>Figures</h2>
      <table aria-label="Figures">
        <thead>
          <tr>
            <th />
            {policies.map((policy) => (
              <th key={policy}>{policy}</th>
            ))}
          </tr>
        </thead>
        <tbody>
          {rows.map(({ key, label, group, cells }, index) => (
            <tr key={key} class={index > 0 && rows[index - 1].group !== group ? 'group' : undefined}>
              <td>{label}</td>
              {cells.map(({ text, change, verdict = 'quiet' }, column) => (
                <td key={column} class="figure">
                  {text} <small class={verdict}>{change}</small>
                </td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
      <p class="quiet">{notes.join(' ')}</p>
    </section>
  );
}

function Runs({ runs }: { readonly runs: readonly RunPicture[] }): VNode {
  const [chosen, choose] = useState(runs.length - 1);
  return (
    <section>
      <header>
        <h2>The run with seed {runs[chosen].seed}</h2>
        <nav>
          {runs.map(({ policy }, index) => (
            <button key={policy} aria-pressed={index === chosen} onClick={() => choose(index)}>
              {policy}
            </button>
          ))}
        </nav>
      </header>
      <Run key={chosen} run={runs[chosen]} />
    </section>
  );
}

function Page({ title, subtitle, headline, warnings, plan, metrics, runs, provenance }: Report): VNode {
  const isComparison = metrics !== undefined && metrics.policies.length > 1;
  return (
    <main>
      <h1>{title}</h1>
      <p class="quiet">{subtitle}</p>
      <dl class="tiles">
        {headline.map(([label, value]) => (
          <div key={label}>
            <dt>{label}</dt>
            <dd>{value}</dd>
          </div>
        ))}
      </dl>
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
