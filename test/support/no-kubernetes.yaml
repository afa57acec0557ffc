# Names no cluster, so a test that has not started its own reaches none.
apiVersion: v1
kind: Config
clusters: []
contexts: []
users: []
