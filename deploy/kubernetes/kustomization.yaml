# Needs a PostgreSQL server and a secret that names it: see docs/deploy.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: flotsam
resources: [server.yaml, ingest.yaml]

images:
  - name: flotsam
    newName: registry.example.com/flotsam # where you pushed the image
    newTag: v0.1.0

# Any flag may be given here as FLOTSAM_<FLAG>. A change rolls the pods.
configMapGenerator:
  - name: flotsam
    literals:
      - SOURCE=gs://your-bucket
      - FLOTSAM_SINCE=14d
