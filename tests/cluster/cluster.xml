<clickhouse>
    <zookeeper>
        <node>
            <host>node-1</host>
            <port>9181</port>
        </node>
    </zookeeper>
    <macros>
        <shard from_env="SHARD"/>
        <replica from_env="REPLICA"/>
    </macros>
    <remote_servers>
        <two-shards>
            <shard>
                <internal_replication>true</internal_replication>
                <replica>
                    <host>node-1</host>
                    <port>9000</port>
                    <user from_env="CLICKHOUSE_USER"/>
                    <password from_env="CLICKHOUSE_PASSWORD"/>
                </replica>
                <replica>
                    <host>node-2</host>
                    <port>9000</port>
                    <user from_env="CLICKHOUSE_USER"/>
                    <password from_env="CLICKHOUSE_PASSWORD"/>
                </replica>
            </shard>
            <shard>
                <internal_replication>true</internal_replication>
                <replica>
                    <host>node-3</host>
                    <port>9000</port>
                    <user from_env="CLICKHOUSE_USER"/>
                    <password from_env="CLICKHOUSE_PASSWORD"/>
                </replica>
                <replica>
                    <host>node-4</host>
                    <port>9000</port>
                    <user from_env="CLICKHOUSE_USER"/>
                    <password from_env="CLICKHOUSE_PASSWORD"/>
                </replica>
            </shard>
        </two-shards>
    </remote_servers>
</clickhouse>
