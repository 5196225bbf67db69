-- healthy_kept_moving: While one workspace's calls fail and another's hang, the rest are delivered.
SELECT workspace, "order", began, ended
FROM seen.watched w
WHERE NOT EXISTS (
  SELECT FROM seen.deliveries d
  WHERE (d.workspace, d."order") = (w.workspace, w."order") AND d.at BETWEEN began AND ended
);

-- failing_were_called: The failing and the hanging workspace had made calls by then.
SELECT count(*) FROM seen.watched HAVING bool_and(faults_were_met) IS NOT TRUE;
