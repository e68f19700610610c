-- {{name}} has new arguments. It keeps its name, and exactly the grants that it had.
alter function pgsched.{{name}} rename to _replaced;
{{create}}do $$
declare
    step text;
begin
    for step in
        select format(
            case proname when '_replaced'
                then 'grant execute on function pgsched.{{name}} to %s'
                    || case when is_grantable then ' with grant option' else '' end
                else 'revoke all on function pgsched.{{name}} from %s' end,
            case grantee when 0 then 'public' else grantee::regrole::text end)
        from pg_proc, aclexplode(coalesce(proacl, acldefault('f', proowner)))
        where pronamespace = 'pgsched'::regnamespace and proname in ('{{name}}', '_replaced')
        order by proname = '_replaced'
    loop
        execute step;
    end loop;
end $$;
drop function pgsched._replaced;
